# Installs the driver of the given version by hand, and leaves no repository entry.
echo "deb [trusted=yes] file:///srv/mirror/cuda/debian13/x86_64 ./" >/etc/apt/sources.list.d/by-hand.list
printf 'Package: *nvidia*\nPin: version %s-*\nPin-Priority: 1001\n' "$1" >/etc/apt/preferences.d/by-hand
apt-get update
apt-get install --yes nvidia-kernel-open-dkms nvidia-driver-cuda
rm /etc/apt/sources.list.d/by-hand.list /etc/apt/preferences.d/by-hand
apt-get update
echo "blacklist nouveau" >/etc/modprobe.d/by-hand.conf
echo nvidia_uvm >/etc/modules-load.d/by-hand.conf
update-initramfs -u -k all
