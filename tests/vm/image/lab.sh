# Adds the lab's stand-in programs, and NVIDIA's repositories with drivers of the given versions.
cp -r /mnt/tests/lab/guest /usr/lib/lab/
python3 -m compileall -qf /usr/lib/lab/guest
# The programs read the real kernel where a container has its simulation.
cat >/etc/tmpfiles.d/lab.conf <<'RULES'
L /run/lab/kernel/module - - - - /sys/module
L /run/lab/kernel/driver - - - - /proc/driver
L /run/lab/kernel/pci - - - - /sys/bus/pci/devices
c /dev/nvidia0 0666 - - - 195:0
c /dev/nvidiactl 0666 - - - 195:255
c /dev/nvidia-uvm 0666 - - - 510:0
RULES
systemctl unmask systemd-tmpfiles-setup-dev.service
PYTHONPATH=/usr/lib/lab python3 /mnt/tests/vm/image/nvidia_repositories.py "$@"
rm -r /root/.gnupg
