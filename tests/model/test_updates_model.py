"""Kernel and OS updates as a rollout, against the model in tests/model."""

import os

import pytest

from model.chaos import Chaos
from model.host import NEW, OLD
from model.kernels import NEW_KERNEL, OLD_KERNEL
from model.world import pool

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "2")))
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])
UPDATES = {"gpu_node_pool_os_updates": "all"}
UPDATES_ALONE = UPDATES | {"nvidia_driver_version": "570"}


def outcomes(world):
    return [(host.kernels.default, host.loaded, len(host.reboots)) for host in world]


def bad_drivers(world):
    return [each.configuration.driver for each in world.pool.revisions if each.bad]


def test_the_plan_says_when_no_updates_were_found():
    with pool(size=1, cluster=False) as world:
        said = "No updates were found for gpu-000."
        assert said not in world.run("plan", **UPDATES).report
        world.run("rollout", **UPDATES)
        assert [said in world.run("plan", **each).report for each in (UPDATES, {})] == [True, False]


def test_without_the_setting_no_host_is_asked_about_updates():
    with pool() as world:
        world.run("rollout")
        assert outcomes(world) == [(OLD_KERNEL, NEW, 1)] * 4
        assert not any("os_updates" in host.calls for host in world)


@with_and_without_cluster
def test_updates_and_a_driver_share_one_reboot_and_a_second_run_has_nothing_to_do(cluster):
    with pool(cluster=cluster) as world:
        for _run in range(2):
            assert world.run("rollout", **UPDATES).findings == {}
            assert outcomes(world) == [(NEW_KERNEL, NEW, 1)] * 4
        assert (world.pool.rollout.state, world.pool.rollout.updates) == ("finished", {})
        world.referee.assert_at_rest()


@with_and_without_cluster
@pytest.mark.parametrize(("fault", "reboots"), [("panics", 1), ("without_gpus", 2)])
def test_a_kernel_that_fails_stops_the_rollout_and_is_not_tried_again(cluster, fault, reboots):
    with pool(cluster=cluster, limit=2) as world:
        for host in world:
            getattr(host.kernels, fault).add(NEW_KERNEL)
        run = world.run("rollout", **UPDATES)
        assert outcomes(world) == [(OLD_KERNEL, NEW, reboots), *[(OLD_KERNEL, OLD, 0)] * 3]
        assert (run.findings["gpu-000"], run.states[0]) == (["kernel_restored"], "restored")
        assert (world.pool.rollout.state, bad_drivers(world)) == ("stopped", [])
        assert NEW_KERNEL in world.pool.rollout.because
        world.run("rollout", **UPDATES)
        assert outcomes(world)[1:] == [(OLD_KERNEL, NEW, 1)] * 3
        assert [host.kernels.boots.count(NEW_KERNEL) for host in world] == [1, 0, 0, 0]
        assert [host.kernels.packages["openssl"] for host in world] == ["2"] * 4
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_a_driver_that_fails_on_both_kernels_is_restored_and_marked_bad(cluster):
    with pool(cluster=cluster) as world:
        for host in world:
            host.bad_drivers = {NEW}
        assert world.run("rollout", **UPDATES).findings["gpu-000"][0] == "driver_restored"
        assert (outcomes(world)[0], bad_drivers(world)) == ((OLD_KERNEL, OLD, 3), [NEW])


@with_and_without_cluster
def test_later_hosts_get_the_canarys_versions_although_the_mirror_has_moved(cluster):
    with pool(cluster=cluster) as world:
        first, second, third, late = world
        third.start_job(3000)
        world.run("rollout", hosts=[first.name, second.name, third.name], gpu_maintenance_wait=0, **UPDATES_ALONE)
        for host in world:
            host.kernels.mirror |= {"openssl": "3", "bash": "2"}
        world.sleep(3000)
        run = world.run("rollout", **UPDATES_ALONE)
        assert [host.kernels.packages["openssl"] for host in world] == ["2", "2", "2", "1"]
        assert ("update_unavailable" in run.findings[late.name], run.findings[first.name]) == (True, ["updates_frozen"])
        world.run("rollout", **UPDATES_ALONE)
        assert [host.kernels.packages["openssl"] for host in world] == ["3"] * 4


def test_updates_that_join_a_rollout_get_a_canary_of_their_own():
    with pool(limit=4) as world:
        list(world)[-1].start_job(2000)
        world.run("rollout", gpu_maintenance_wait=0)
        for host in world:
            host.kernels.panics.add(NEW_KERNEL)
        world.run("rollout", gpu_maintenance_wait=0, **UPDATES)
        assert sum(host.kernels.boots.count(NEW_KERNEL) for host in world) == 1


def test_a_rollout_without_the_setting_drops_what_an_earlier_one_staged():
    with pool(size=1, nvidia_driver_version="570") as world:
        (host,) = world
        host.start_job(2000)
        world.run("rollout", gpu_maintenance_wait=0, **UPDATES_ALONE)
        world.run("rollout", gpu_maintenance_wait=4000, nvidia_driver_version="570")
        assert (host.reboots, host.record.get("updates")) == ([], None)
        world.referee.assert_at_rest()


def test_half_an_update_parks_the_node_and_a_later_rollout_finishes_it():
    with pool(size=2) as world:
        first, _second = world
        first.kernels.breaks_off = True
        run = world.run("rollout", **UPDATES_ALONE)
        assert (run.states[0], "package manager" in run.report, bad_drivers(world)) == ("parked", True, [])
        first.kernels.breaks_off = False
        world.run("rollout", **UPDATES_ALONE)
        world.referee.assert_at_rest()


@with_and_without_cluster
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("panics", [False, True])
def test_through_kills_and_power_cuts_no_kernel_becomes_the_default_untried(cluster, seed, panics):
    with pool(seed, cluster=cluster, limit=2) as world:
        for host in world if panics else ():
            host.kernels.panics.add(NEW_KERNEL)
        play = world.start("rollout", **UPDATES)
        world.until(lambda: world.referee.changes)
        chaos = Chaos(world, 900)
        chaos.jobs(longest=300)
        chaos.power_cuts(200)
        world.sleep(world.random.uniform(0, 300))
        play.kill(workers_too=False)
        world.sleep(900)
        world.reconcile_on_schedule()
        for host in world:
            assert (host.kernels.once, host.kernels.default) == ("", host.kernels.running)
            assert not (host.operation and host.operation.is_out)
        assert panics or any(host.kernels.boots for host in world)
