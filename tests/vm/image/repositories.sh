# Repacks the kernels small enough to install under emulation: A into main, and B into security.
# Their images, relations and maintainer scripts stay as Debian made them.
mkdir -p /usr/lib/lab/keys /srv/debian/security
keys=/usr/lib/lab/keys
openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj "/CN=Key of the stand-in nouveau/" \
    -keyout $keys/nouveau.key -outform DER -out $keys/nouveau.der

cd /srv/downloads
suite=main
for release in $(cat /srv/kernels); do
    abi=${release%-amd64}
    nouveau=linux-image-$release/usr/lib/modules/$release/kernel/drivers/gpu/drm/nouveau/nouveau.ko
    install -D -m 644 "/usr/lib/lab/modules/$release/nouveau.ko" "$nouveau"
    "linux-kbuild-$abi/usr/lib/linux-kbuild-$abi/scripts/sign-file" sha256 $keys/nouveau.key $keys/nouveau.der "$nouveau"
    xz --check=crc32 --lzma2=dict=1MiB "$nouveau"

    # DKMS copies modules that are compiled already, so it needs only the configuration and the signing program.
    find "linux-headers-$release/usr" "linux-headers-$abi-common/usr" "linux-kbuild-$abi/usr" -type f \
        ! -name .config ! -name auto.conf ! -name kernel.release ! -name utsrelease.h ! -name sign-file \
        ! -regex '.*/linux-headers-[^/]*/Makefile' -delete
    find "linux-headers-$release/usr" "linux-headers-$abi-common/usr" "linux-kbuild-$abi/usr" -type d -empty -delete

    # The archive keeps the metapackages of its newest kernels only. Debian's have no more than this.
    version=$(sed -n 's/^Version: //p' "linux-image-$release/DEBIAN/control")
    for kind in image headers; do
        mkdir -p "$kind-$release/DEBIAN"
        cat >"$kind-$release/DEBIAN/control" <<CONTROL
Package: linux-$kind-amd64
Version: $version
Architecture: amd64
Section: kernel
Depends: linux-$kind-$release (= $version)
Maintainer: baremetal.gpu lab
Description: metapackage
CONTROL
    done
    for package in *-"$abi"*; do
        dpkg-deb -Znone --build "$package" /srv/debian/$suite
    done
    suite=security
done
cd /
rm -r /srv/downloads /var/lib/apt/lists/*_* /etc/apt/apt.conf.d/99mmdebstrap /etc/apt/sources.list

publish() {
    cd "/srv/debian/$1"
    apt-ftparchive packages . >Packages
    apt-ftparchive -oAPT::FTPArchive::Release::Origin=Debian -oAPT::FTPArchive::Release::Label="$2" \
        -oAPT::FTPArchive::Release::Suite="$3" -oAPT::FTPArchive::Release::Codename="$4" release . >/tmp/Release
    mv /tmp/Release .
    echo "deb [trusted=yes] file:///srv/debian/$1 ./" >>/etc/apt/sources.list
}
publish main Debian stable trixie
publish security Debian-Security stable-security trixie-security
apt-get update
