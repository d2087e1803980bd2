# Makes the tree a machine that boots kernel A. Emulation is slow, so all that no test needs is switched off.
cp -rT /mnt/tests/vm/image/files /
echo "UUID=$ROOT_UUID / ext4 rw,noatime 0 0" >/etc/fstab
echo "/dev/vda1 /boot/efi vfat noauto 0 0" >>/etc/fstab
echo gpu-01 >/etc/hostname
echo "127.0.0.1 localhost gpu-01" >/etc/hosts
: >/etc/resolv.conf
systemd-machine-id-setup
mkdir -m 1777 /var/cache/lab-bytecode
python3 -m compileall -q /usr/lib/python3/dist-packages/lab_bytecode.py

rm /etc/ssh/ssh_host_rsa* /etc/ssh/ssh_host_ecdsa*
mkdir -p /root/.ssh
ssh-keygen -q -t ed25519 -N "" -f /usr/lib/lab/keys/ssh
cp /usr/lib/lab/keys/ssh.pub /root/.ssh/authorized_keys
systemctl enable lab-network.service

rm /etc/systemd/system/timers.target.wants/*
systemctl mask getty.target grub-common.service ldconfig.service kmod-static-nodes.service modprobe@.service \
    dev-hugepages.mount dev-mqueue.mount proc-sys-fs-binfmt_misc.automount sys-fs-fuse-connections.mount \
    tmp.mount run-lock.mount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    systemd-tmpfiles-clean.timer \
    $(printf 'systemd-%s.service ' binfmt firstboot hibernate-clear hwdb-update journal-catalog-update logind \
        machine-id-commit pcrmachine pcrphase pcrphase-sysinit pstore random-seed remount-fs sysctl sysusers \
        tmpfiles-setup-dev tmpfiles-setup-dev-early tpm2-setup tpm2-setup-early update-done udev-load-credentials \
        user-sessions)
rm /usr/lib/systemd/system/multi-user.target.wants/dbus.service /usr/lib/tmpfiles.d/systemd-nologin.conf
find /usr/lib/systemd/system-generators -type f ! -name systemd-fstab-generator -delete
find /usr/lib/udev/rules.d -type f ! -name 50-udev-default.rules ! -name 60-persistent-storage.rules \
    ! -name 80-drivers.rules ! -name 99-systemd.rules -delete
(cd /usr/share/initramfs-tools && rm hooks/dmsetup hooks/fsck hooks/keymap hooks/resume hooks/thermal \
    scripts/init-top/all_generic_ide scripts/init-top/keymap scripts/local-premount/resume)
chmod -x /etc/grub.d/05_debian_theme /etc/grub.d/20_linux_xen /etc/grub.d/25_bli /etc/grub.d/30_os-prober
rm /usr/libexec/gcc/*/*/cc1 /usr/libexec/gcc/*/*/lto1 /usr/bin/*lto-dump-[0-9]* /usr/lib/udev/hwdb.bin

# grub-mkconfig names the root by its UUID only if these exist.
mkdir -p /dev/disk/by-uuid /boot/grub /boot/efi
: >/dev/vda2
ln -s /dev/vda2 "/dev/disk/by-uuid/$ROOT_UUID"
grub-editenv /boot/grub/grubenv create
: >/boot/grub/grub.cfg
dkms generate_mok
version=$(dpkg-deb --field /srv/debian/main/linux-image-amd64_*.deb Version)
apt-get install --yes "linux-image-amd64=$version" "linux-headers-amd64=$version"
