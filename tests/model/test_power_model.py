"""Power cycles through a BMC, for a host that does not come back from its reboot."""

from contextlib import contextmanager

import pytest

from model.world import fleet

with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])
FIRST = ["gpu-000"]


@contextmanager
def hanging(cluster=True, size=2, opt_in=True, **options):
    """The first host's next boot never finishes."""
    variables = {"gpu_maintenance_boot_timeout": 200, "gpu_maintenance_bmc_cycle_silent_host": opt_in}
    with fleet(size=size, cluster=cluster, **variables, **options) as world:
        world.add_bmc()
        world[0].hangs = 1
        yield world, world[0], world[0].bmc


def reboot(world):
    """Only the first host is asked to."""
    world.referee.modes["gpu-000"].add("safe")
    if world.api:
        world.request(world[0])
    else:
        world.start("reboot", hosts=FIRST)
        world.until(lambda: world[0].operation)
        world.plays[-1].kill()
    return world.start("reconcile")


def codes(play):
    return play.wait().findings.get("gpu-000", [])


def assert_recovered(world):
    assert (world[0].bmc.is_on, world[0].up, world[0].power_cycles) == (True, True, 1)
    assert not any(host.record.get("kept_slots") for host in world)
    world.referee.assert_at_rest()


@with_and_without_cluster
def test_a_silent_host_gets_one_cycle_and_the_finding_quotes_its_bmc(cluster):
    with hanging(cluster) as (world, _host, bmc):
        play = reboot(world)
        assert codes(play) == ["silent_host_cycled", "power_forced"]
        assert all(each in play.report for each in ("power On", "MemoryInitializationStarted", "bus fatal error"))
        assert bmc.requests == ["ForceOff", "On"]
        assert "the model's password" not in repr((play.hostvars, play.shared["baremetal_gpu_round"], world.slots))
        assert_recovered(world)


@with_and_without_cluster
def test_a_host_that_stays_silent_gets_no_second_cycle(cluster):
    with hanging(cluster) as (world, host, bmc):
        host.hangs = 9
        play = reboot(world)
        assert codes(play)[-1] == "reboot_timed_out"
        assert "and a power cycle" in play.report
        world.reconcile_on_schedule(runs=3)
        assert bmc.requests == ["ForceOff", "On"]


def test_credentials_alone_cycle_nothing():
    with hanging(opt_in=False) as (world, _host, bmc):
        play = reboot(world)
        assert (codes(play), bmc.requests) == (["reboot_timed_out"], [])
        assert "bus fatal error" in play.report


@with_and_without_cluster
def test_a_host_that_is_merely_unreachable_is_left_alone(cluster):
    with hanging(cluster) as (world, host, bmc):
        host.up = False
        assert codes(world.start("reboot")) == ["host_unreachable"]
        world.reconcile_on_schedule(runs=3)
        assert bmc.requests == []


def test_the_hook_goes_before_the_bmc(tmp_path):
    with hanging() as (world, _host, bmc):
        world.hook("power_cycle", tmp_path, lambda host: host.power_cycle())
        assert (codes(reboot(world)), bmc.requests) == ([], [])
        assert_recovered(world)


@pytest.mark.parametrize("by_hook", [False, True])
def test_a_firmware_update_puts_the_cycle_off(by_hook, tmp_path):
    with hanging() as (world, host, bmc):
        if by_hook:
            world.hook("power_cycle", tmp_path, lambda host: host.power_cycle())
        bmc.updating_until = world.now + 600
        assert (codes(reboot(world)), host.power_cycles) == (["bmc_updating", "reboot_timed_out"], 0)
        world.sleep(600)
        world.reconcile_on_schedule()
        assert_recovered(world)


def test_another_hosts_bmc_is_refused():
    with hanging() as (world, _host, bmc):
        bmc.serial = "gpu-001"
        assert (codes(reboot(world)), bmc.requests) == (["bmc_mismatch", "reboot_timed_out"], [])


def test_a_later_run_cycles_a_host_that_it_has_never_read():
    with hanging() as (world, host, _bmc):
        play = reboot(world)
        world.until(lambda: not host.up)
        assert all(each["identity"] for each in world.slots.values())
        world.until(lambda: all(each["rebooting"] for each in world.slots.values()))
        play.kill()
        world.reconcile_on_schedule()
        assert_recovered(world)


@pytest.mark.parametrize(("offered", "sent"), [([], "ForceRestart"), (["PowerCycle"], "PowerCycle")])
@pytest.mark.parametrize("place", [{"cluster": False}, {"alone": True}], ids=["plain", "only_node"])
def test_where_nothing_could_remember_only_a_single_call_is_used(place, offered, sent):
    with hanging(size=1, **place) as (world, _host, bmc):
        bmc.offered += offered
        assert "power_forced" in codes(reboot(world))
        assert bmc.requests == [sent]
        assert_recovered(world)


def test_without_a_single_call_it_is_refused():
    with hanging(cluster=False, size=1) as (world, _host, bmc):
        bmc.offered.remove("ForceRestart")
        assert (codes(reboot(world)), bmc.requests) == (["power_cycle_unavailable", "reboot_timed_out"], [])


def test_the_power_stays_on_if_no_keeper_answers():
    with hanging(cluster=False) as (world, host, bmc):
        play = reboot(world)
        world.until(lambda: not host.up)
        world[1].up = False
        assert "power_cycle_failed" in codes(play)
        assert bmc.requests == []


@pytest.mark.parametrize("trouble", ["", "ignored", "turned_down"])
def test_a_host_that_still_runs_is_asked_to_shut_down_first(trouble):
    with hanging() as (world, host, bmc):
        host.hangs, host.reboot = 0, lambda: None
        if trouble:
            getattr(bmc, trouble).add("GracefulShutdown")
        assert codes(reboot(world)) == ["silent_host_cycled", *["power_forced"] * bool(trouble)]
        assert bmc.requests == ["GracefulShutdown", *["ForceOff"] * bool(trouble), "On"]
        assert_recovered(world)


def test_a_request_whose_reply_is_lost_is_not_sent_again():
    with hanging() as (world, _host, bmc):
        bmc.loses_replies = True
        reboot(world).wait()
        assert bmc.requests == ["ForceOff", "On"]
        assert_recovered(world)


@with_and_without_cluster
def test_a_host_that_cannot_be_powered_on_is_named_until_it_is(cluster):
    with hanging(cluster) as (world, _host, bmc):
        play = reboot(world)
        world.until(lambda: not bmc.is_on)
        bmc.away_until = world.now + 1000
        assert codes(play)[-1] == "host_left_off"
        assert codes(world.start("reconcile")) == ["host_left_off"]
        world.sleep(1000)
        assert codes(world.start("reconcile")) == ["host_powered_on"]
        assert_recovered(world)


@with_and_without_cluster
@pytest.mark.parametrize("playbook", ["reconcile", "reboot", "verify", "rollout"])
def test_each_maintenance_playbook_powers_on_what_a_killed_run_left_off(playbook, cluster):
    with hanging(cluster, nvidia_driver_version="570") as (world, _host, bmc):
        play = reboot(world)
        world.until(lambda: not bmc.is_on)
        play.kill()
        world.sleep(3600)
        assert "host_powered_on" in codes(world.start(playbook, gpu_maintenance_bmc_cycle_silent_host=False))
        world.reconcile_on_schedule()
        assert_recovered(world)


@with_and_without_cluster
@pytest.mark.parametrize(
    "leaves_workers", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["killed", "stale_worker"]
)
@pytest.mark.parametrize("os_runs", [False, True], ids=["silent", "running"])
def test_a_run_killed_at_any_step_of_a_cycle_never_leaves_the_host_off(os_runs, leaves_workers, cluster):
    def prepare(host):
        if os_runs:
            host.hangs, host.reboot = 0, lambda: None

    with hanging(cluster) as (world, host, bmc):
        prepare(host)
        play, call, calls = reboot(world), bmc.call, []
        bmc.call = lambda: (calls.append(world.moments), call())
        play.wait()
        moments = [each for each in world.effects if calls[0] <= each <= calls[-1] + 10]
    assert len(moments) >= 4
    for moment in sorted({each + later for each in moments for later in (0, 1)}):
        with hanging(cluster) as (world, host, bmc):
            prepare(host)
            play = reboot(world)
            world.at_moment[moment] = (
                (lambda w=world, p=play: w.leave_a_worker_behind(p)) if leaves_workers else play.kill
            )
            world.until(lambda play=play: play.process.killed, every=5)
            world.sleep(0 if leaves_workers else 3600)  # By then the host is down, if it was going.
            world.run("reconcile", gpu_maintenance_wait=600)
            world.reconcile_on_schedule(runs=3)
            assert (bmc.is_on, host.power_cycles <= 1) == (True, True), moment
            # Without a Node, a later run cannot know that a silent host is idle, so it takes no power away.
            if cluster or os_runs or bmc.requests:
                assert_recovered(world)
