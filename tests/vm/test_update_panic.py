"""A kernel update whose kernel panics, on a real kernel under Secure Boot."""

from vm import guest, images, patching


def test_the_host_comes_back_on_the_old_kernel_and_the_rollout_stops():
    old, new = images.kernels()
    with patching.patched(guest.panics_on(new)) as result:
        host, run = result.host, result.run
        assert (result.booted, host.kernel(), "Kernel panic" in host.serial()) == ([new, old], old, True)
        assert (run.status, run.row(host)[5], run.codes) == (2, "restored", {"kernel_restored"})
        assert (host.bound_driver(), result.rollout_state) == ("nvidia", "stopped")
