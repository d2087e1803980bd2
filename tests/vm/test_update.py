"""A kernel update as a rollout, on a real kernel under Secure Boot."""

from vm import images, patching


def test_a_kernel_that_passes_its_trial_becomes_the_default():
    old, new = images.kernels()
    with patching.patched({}) as result:
        host = result.host
        assert (result.run.status, result.booted, result.rollout_state) == (0, [new], "finished")
        assert (host.kernel(), host.bound_driver(), "panic=" in host.sh("cat /proc/cmdline")) == (new, "nvidia", True)
        host.reboot()
        assert (host.kernel(), host.bound_driver(), "panic=" in host.sh("cat /proc/cmdline")) == (new, "nvidia", False)
        assert host.succeeds(f"test -e /boot/vmlinuz-{old}")
