"""Debian's real NVIDIA packages, built by real DKMS for a real Debian kernel. Only the GPU is simulated."""

import pytest
from lab import lab as lab_module
from lab import tools
from lab.engine import docker
from lab.guest.packages.parts import KERNEL

PACKAGES = (
    "linux-image-amd64 linux-headers-amd64 initramfs-tools nvidia-kernel-dkms nvidia-smi libcuda1 nvidia-persistenced"
)
STAND_INS = f"/usr/lib/modprobe.d/lab.conf /usr/sbin/update-initramfs /usr/bin/lsinitramfs /usr/lib/modules/{KERNEL}"


@pytest.fixture(scope="module")
def lab():
    with lab_module.running() as running:
        # Lab hosts have no way out, so the packages are put on the lab's mirror.
        archives = tools.suite_archives("trixie", PACKAGES.split())
        docker("cp", archives, f"{running.mirror}:/srv/mirror/real-debian")
        running.change_mirror("index", "real-debian")
        yield running


def test_install_boot_check_diagnose_and_uninstall(new_host, controller):
    host = new_host(profile="m60", system="debian-13")
    host.sh(
        f"rm -r {STAND_INS}; sed -i '/distribution \\/$/d; s,/debian /$,/real-debian /,' /etc/apt/sources.list; "
        "apt-get update; apt-get -y --no-install-recommends install linux-image-amd64 initramfs-tools"
    )
    kernel, before = host.sh("ls /boot | sed -n s/^vmlinuz-//p"), host.packages("")
    ansible = controller(host, nvidia_driver_source="distribution", nvidia_driver_reboot=False)

    run = ansible.playbook("site.yml")
    assert (run.codes, "branch_ended" in run.output) == ({"reboot_required"}, True)
    version = run.row(host)[2]
    assert f"{version}, {kernel}, x86_64: installed" in host.sh("dkms status")
    assert host.sh(f"modinfo -k {kernel} -F version nvidia-current") == version
    assert host.succeeds(f"lsinitramfs /boot/initrd.img-{kernel} | grep modprobe.d/baremetal-gpu.conf")
    assert {"nvidia-kernel-dkms", "nvidia-smi", "libcuda1", "nvidia-persistenced"} < set(
        host.sh("apt-mark showhold").split()
    )
    assert ansible.module(host, "node_reboot", "--check")["changed"], "the boot check passes"
    assert ansible.playbook("site.yml").changes == 0

    # A container cannot boot that kernel, so the real nvidia-smi finds no driver.
    cause = ansible.module(host, "gpu_health_info")["findings"][0]
    assert (cause["code"], KERNEL in cause["evidence"]) == ("module_missing", True)
    (effect,) = (each for each in cause["consequences"] if each["code"] == "driver_not_loaded")
    assert "exits 9" in effect["evidence"]

    assert ansible.playbook("uninstall.yml").status == 0
    assert (host.packages("").keys(), host.sh("dpkg --audit")) == (before.keys(), "")
