"""Kernel updates as a rollout, on a real kernel under Secure Boot. The tests share one guest, and run in order."""

import re

import pytest

from vm import guest, images
from vm.images import NEW_DRIVER

PATIENCE = 1800


@pytest.fixture(scope="module")
def kernels():
    return images.kernels()


@pytest.fixture(scope="module")
def host(kernels):
    with images.with_driver(images.gpu_host(), NEW_DRIVER).scratch() as tree:
        tree.write(guest.panics_on(kernels.b))
        with guest.booted(tree) as booted:
            yield booted


def roll_out(host, **variables):
    """Return the run, and the kernels that GRUB started during it."""
    seen = len(host.serial())
    run = host.ansible(nvidia_containerd_enabled=False).start("rollout.yml", **variables).finish(PATIENCE)
    return run, re.findall(r"Loading Linux (\S+)", host.serial()[seen:])


def test_a_kernel_that_panics_boots_once_and_the_host_comes_back_on_the_old_one(host, kernels):
    run, booted = roll_out(host, gpu_node_pool_os_updates="security")
    assert (booted, host.kernel(), "Kernel panic" in host.serial()) == ([kernels.b, kernels.a], kernels.a, True)
    assert (run.status, run.row(host)[5], {"kernel_restored", "rollout_stopped"} <= run.codes) == (2, "restored", True)
    assert (host.loaded_driver(), "panic=" in host.sh("cat /proc/cmdline")) == (NEW_DRIVER, False)
    assert host.sh(f"modinfo -k {kernels.b} -F version nvidia") == NEW_DRIVER


def test_a_kernel_that_passes_becomes_the_default(host, kernels):
    host.sh(f"rm {next(iter(guest.panics_on(kernels.b)))}; update-initramfs -u -k {kernels.b}")
    run, booted = roll_out(host, gpu_node_pool_kernel=kernels.b)
    assert (run.status, booted, host.kernel(), host.bound_driver()) == (0, [kernels.b], kernels.b, "nvidia")
    host.reboot()
    assert (host.kernel(), host.loaded_driver()) == (kernels.b, NEW_DRIVER)
    assert "panic=" not in host.sh(f"cat /proc/cmdline; test -e /boot/vmlinuz-{kernels.a}")
