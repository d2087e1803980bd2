# All that needs the network: two kernels, and the packages that tests install later.
apt-get update
apt-cache pkgnames linux-headers- | sed -n 's/^linux-headers-\([0-9.]*+deb13[+0-9]*-amd64\)$/\1/p' |
    sort -V | tail -n 2 >/srv/kernels
test "$(wc -l </srv/kernels)" = 2
apt-get install --yes --no-install-recommends pahole

mkdir -p /srv/downloads /srv/debian/main
apt-get clean
apt-get install --yes --no-install-recommends --download-only dracut systemd-boot systemd-boot-efi-amd64-signed systemd-boot-efi
mv /var/cache/apt/archives/*.deb /srv/debian/main/
cd /srv/downloads
for release in $(cat /srv/kernels); do
    abi=${release%-amd64}
    apt-get download "linux-image-$release" "linux-headers-$release" "linux-headers-$abi-common" "linux-kbuild-$abi"
done
