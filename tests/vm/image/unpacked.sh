# Unpacks the kernels' packages, and keeps only the modules that the guest can use.
WANTED="virtio_pci virtio_blk virtio_net virtio-rng ext4 crc32c_generic vfat nls_ascii nls_cp437 nls_utf8 efivarfs
    autofs4 configfs loop overlay dummy"

cd /srv/downloads
for archive in *.deb; do
    dpkg-deb --raw-extract "$archive" "${archive%%_*}"
    rm "$archive" "${archive%%_*}/DEBIAN/md5sums"
done
for release in $(cat /srv/kernels); do
    base=/srv/downloads/linux-image-$release/usr
    depmod -b "$base" "$release"
    modprobe -d "$base" -S "$release" --show-depends --all $WANTED | awk '$1 == "insmod" { print $2 }' |
        xargs realpath >/tmp/wanted
    find "$base/lib/modules" -name '*.ko*' | grep -vxFf /tmp/wanted | xargs rm
    find "$base/lib/modules" -type d -empty -delete
    find "$base/lib/modules" -name 'modules.*' ! -name modules.order ! -name modules.builtin \
        ! -name modules.builtin.modinfo -delete
done
rm /tmp/wanted
