#!/bin/sh
# Run by mmdebstrap, outside the new root, whose path is $1.
set -eu
root=$1

# The lab's mirror serves the real DKMS, which the driver then pulls in as a dependency.
mkdir -p "$root/srv/debs"
(cd "$root/srv/debs" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download dkms)
rm -f "$root"/etc/apt/apt.conf.d/99mmdebstrap "$root"/etc/apt/sources.list "$root"/etc/apt/sources.list.d/*

# These would act on the machine's own kernel, or reach for the network.
chroot "$root" systemctl mask systemd-udevd.service systemd-sysctl.service systemd-binfmt.service \
    systemd-modules-load.service console-getty.service getty-static.service apt-daily.timer apt-daily-upgrade.timer
chroot "$root" systemctl disable etcd.service containerd.service unattended-upgrades.service \
    slurmctld.service slurmd.service munge.service
rm -f "$root"/etc/systemd/system/timers.target.wants/*
mkdir -p "$root/etc/systemd/system.conf.d"
printf '[Manager]\nDefaultTimeoutStopSec=3s\n' >"$root/etc/systemd/system.conf.d/lab.conf"

# What pods run: BusyBox, plus enough Python for the stand-in nvidia-smi.
chroot "$root" sh -eu <<'INSIDE'
mkdir -p /pod/bin /pod/tmp
cp /usr/bin/busybox /pod/bin/
for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "/pod/bin/$applet"; done
cp --parents -a /usr/bin/python3 /usr/bin/python3.[0-9]* /usr/lib/python3.[0-9]* /pod/
ldd /usr/bin/python3 | grep -o '/[^ ]*' | xargs -I{} cp --parents -L {} /pod/
tar -C /pod -cf /srv/pod-layer.tar .
rm -r /pod
INSIDE
