# Compiles the stand-in modules for both kernels and the given driver versions. Emulated, each would take minutes.
cp -r /mnt/tests/vm/image/modules /tmp/build
for release in $(cat /srv/kernels); do
    abi=${release%-amd64}
    for package in "linux-headers-$release" "linux-headers-$abi-common" "linux-kbuild-$abi"; do
        cp -a "/srv/downloads/$package/usr" /
    done
    for version in "$@"; do
        make --silent --jobs=2 -C "/usr/src/linux-headers-$release" M=/tmp/build DRIVER="$version" modules
        strip --strip-debug /tmp/build/*.ko
        install -D -m 644 -t "/usr/lib/lab/modules/$release/$version" /tmp/build/nvidia*.ko
    done
    cp /tmp/build/nouveau.ko "/usr/lib/lab/modules/$release/"
    rm -r /usr/src/linux-* "/usr/lib/linux-kbuild-$abi" "/usr/lib/modules/$release"
done
rm -r /tmp/build
