"""From nouveau to a changed driver, on a real kernel under Secure Boot. The tests share one guest, and run in order."""

import pytest

from vm import gpu, guest, images
from vm.images import NEW_DRIVER, OLD_DRIVER, UNBUILDABLE_DRIVER

PACKAGES = "dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\\n' '*nvidia*' 'linux-*' | grep ' [hi]i'"
RELOAD = "systemctl stop nvidia-persistenced; modprobe -r nvidia_uvm nvidia; modprobe -a nvidia nvidia_uvm"


@pytest.fixture(scope="module")
def host():
    with guest.booted(images.gpu_host()) as booted:
        yield booted


def boots(host):
    return host.serial().count("Loading Linux")


def test_site_takes_the_gpu_from_nouveau_with_one_reboot(host):
    assert (host.bound_driver(), host.sh("mokutil --sb-state")) == ("nouveau", "SecureBoot enabled")
    run = host.ansible().playbook("site.yml", nvidia_driver_version=OLD_DRIVER)
    assert (run.status, run.codes, run.row(host)[2]) == (0, set(), OLD_DRIVER)
    assert (boots(host), host.bound_driver(), host.loaded_driver()) == (2, "nvidia", OLD_DRIVER)
    # Debian's linux-headers-amd64 leads to kernel B, which nobody asked for.
    assert host.sh("ls /boot/vmlinuz-*") == f"/boot/vmlinuz-{images.kernels().a}"
    host.sh("test ! -d /sys/module/nouveau; grep /dev/nvidia-uvm /run/cdi/nvidia.yaml")


def test_a_rollout_changes_the_driver_with_one_reboot(host):
    before = boots(host)
    run = host.ansible().playbook("rollout.yml", nvidia_driver_version=NEW_DRIVER)
    assert (run.status, run.codes, run.row(host)[2]) == (0, set(), NEW_DRIVER)
    assert (boots(host), host.bound_driver(), host.loaded_driver()) == (before + 1, "nvidia", NEW_DRIVER)
    host.sh(f"systemctl is-active nvidia-persistenced; grep libnvidia-ml.so.{NEW_DRIVER} /run/cdi/nvidia.yaml")


def test_a_driver_that_does_not_build_is_undone_and_the_old_module_still_loads(host):
    before = host.sh(PACKAGES), boots(host)
    run = host.ansible().playbook("rollout.yml", nvidia_driver_version=UNBUILDABLE_DRIVER)
    assert (run.status, "module_build_failed" in run.codes) == (2, True)
    assert (host.sh(PACKAGES), boots(host)) == before
    host.sh(RELOAD)
    assert (host.bound_driver(), host.loaded_driver()) == ("nvidia", NEW_DRIVER)


def test_xids_are_found_whether_the_module_or_a_drill_logged_them(host):
    xid = f"NVRM: Xid (PCI:{gpu.ADDRESS.removesuffix('.0')}):"
    host.sh(f"echo '<4>{xid} 48, pid=1, An uncorrectable double bit error' >/dev/kmsg")
    host.sh(f"echo '{xid} 79, pid=1, GPU has fallen off the bus.' >/dev/nvidiactl; journalctl --sync")
    result = host.ansible().module(host, "gpu_health_info")
    (cause,) = (each for each in result["findings"] if each["code"] == "xid")
    seen = " ".join(each["evidence"] for each in (cause, *cause["consequences"]))
    assert (result["healthy"], "Xid 48" in seen, "Xid 79" in seen) == (False, True, True)
