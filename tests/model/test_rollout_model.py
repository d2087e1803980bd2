"""Rollouts against the model in tests/model, whose referee checks the promises throughout each test."""

import os
from functools import partial

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import MODES

from model.chaos import Chaos
from model.host import NEW, OLD
from model.work import JOB, Work
from model.world import fleet, pool

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "1")))
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])


def outcomes(world):
    return [(host.loaded, len(host.reboots)) for host in world]


def bad_drivers(world):
    return [each.configuration.driver for each in world.pool.revisions if each.bad]


def assert_canary_went_alone(world):
    (canary, _at), (_second, changed_at), *_others = world.referee.changes.items()
    assert world.referee.returns[canary] < changed_at


@pytest.mark.slow
def test_a_thousand_nodes_with_random_jobs_and_faults():
    with fleet(size=1000, nvidia_driver_version="580", gpu_node_pool_tolerated_failures="1%") as world:
        world.variables["gpu_maintenance_max_unavailable"], world.referee.limit = "40%", 400
        world.forks, world.latency, world.round_seconds = 1, 0.01, 240  # One quick worker is cheaper than fifty.
        failing = world.random.sample(list(world)[100:], 8)
        for host in failing:
            host.bad_drivers = {NEW}
        chaos = Chaos(world, 1500)
        chaos.jobs(longest=600)
        first = world.start("rollout", gpu_maintenance_wait=20000)
        world.until(lambda: world.referee.changes)  # A host that is down earlier is left for the next rollout.yml.
        chaos.power_cuts(100)
        chaos.outages(1000)
        world.until(lambda: len(world.referee.changes) > 500, every=0.5)
        first.kill(workers_too=False)
        while any(host.operation for host in world):
            world.run("reconcile", gpu_maintenance_wait=20000)
        world.referee.assert_at_rest()
        assert_canary_went_alone(world)
        assert 250 < world.referee.most_taken <= 400
        for host in world:
            loaded, due = (OLD, 2) if host in failing else (NEW, 1)
            assert host.loaded == loaded, host.record.sections
            assert host.node.raw["metadata"]["labels"]["baremetal.gpu/driver-version"] == f"{loaded}-0ubuntu1"
            assert len(host.reboots) == due or (host.power_cuts and len(host.reboots) < due)
        assert world.pool.rollout.failures.keys() == {host.name for host in failing}
        assert (world.pool.rollout.state, bad_drivers(world)) == ("finished", [])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_bad", [False, True], ids=["sound", "bad"])
@with_and_without_cluster
@pytest.mark.parametrize("mode", MODES)
def test_a_rollout_ends_the_same_whatever_goes_wrong(mode, cluster, is_bad, seed):
    with pool(seed, 3, cluster, limit=2, gpu_maintenance_mode=mode) as world:
        for host in world:
            host.bad_drivers = {NEW} if is_bad else set()
        chaos = Chaos(world, 900)
        chaos.jobs()
        chaos.power_cuts(600)
        chaos.outages(400)
        chaos.stalls(0.01)
        chaos.runs(60, lambda: world.start(world.random.choice(["rollout", "reconcile"])), overlapping=cluster)
        chaos.wait()
        world.reconcile_on_schedule()
        world.run("rollout")
        world.reconcile_on_schedule()
        world.referee.assert_at_rest()
        assert {host.loaded for host in world} == {OLD if is_bad else NEW}
        assert max(len(host.reboots) for host in world) <= 1 + is_bad
        assert bad_drivers(world) == [NEW] * is_bad
        # Without a cluster, a run cannot know that a host that does not answer is an earlier run's canary.
        assert not is_bad or len(world.referee.changes) <= (1 if cluster else 2)


@pytest.mark.parametrize("fault", ["kill", "power cut"])
def test_a_restore_survives_a_fault_at_any_write_to_the_hosts_record(fault):
    def history(strike_at):
        with pool(size=1) as world:
            (host,) = world
            host.bad_drivers, host.record.writes = {NEW}, 0
            play = world.start("rollout")
            host.record.at_write[strike_at] = play.kill if fault == "kill" else host.cut_power
            play.wait()
            world.reconcile_on_schedule()
            world.run("rollout")
            world.referee.assert_at_rest()
            assert (host.loaded, bad_drivers(world)) == (OLD, [NEW]), strike_at
            assert len(host.reboots) == 2 or (host.power_cuts and len(host.reboots) == 1), strike_at
            return host.record.writes

    for write in range(history(None)):
        history(write + 1)


def test_a_worker_that_was_left_behind_cannot_go_on_with_an_aborted_rollout():
    def history(moment):
        with pool(size=1, cluster=False) as world:
            (host,) = world
            play = world.start("rollout")
            world.at_moment[moment] = partial(world.leave_a_worker_behind, play)
            world.until(lambda: play.process.killed or host.locked)
            moments, had_begun = world.moments, host.locked
            if host.operation:
                world.run("control", baremetal_gpu_action="abort")
                world.reconcile_on_schedule()
                world.referee.assert_at_rest()
                assert outcomes(world) == [(NEW, 1) if had_begun else (OLD, 0)], moment
            return moments

    for moment in range(1, history(0)):
        history(moment)


@with_and_without_cluster
def test_the_rollout_moves_past_a_slow_node_and_takes_idle_nodes_first(cluster):
    with pool(size=7, cluster=cluster, limit=2) as world:
        busy, canary, slow, *others = world
        job, slow.boot_seconds = busy.start_job(2500), 1700
        assert world.run("rollout").findings == {}
        assert_canary_went_alone(world)
        assert list(world.referee.changes)[:: len(others) + 2] == [canary, busy]
        assert max(host.booted[0] for host in others) < slow.booted[0]
        assert (job.outcome, outcomes(world)) == ("finished", [(NEW, 1)] * 7)


def test_drain_mode_takes_an_idle_node_as_its_canary():
    with pool(size=2, gpu_maintenance_mode="drain") as world:
        world[0].start_job(1000)
        assert world.run("rollout").findings == {}
        assert list(world.referee.changes) == [world[1], world[0]]


@pytest.mark.parametrize(("share", "most"), [("10%", 1), ("59%", 2)])
def test_a_percentage_rounds_down_to_at_least_one(share, most):
    with pool(size=5, limit=most) as world:
        world.run("rollout", gpu_maintenance_max_unavailable=share)
        assert (world.referee.most_taken, outcomes(world)) == (most, [(NEW, 1)] * 5)


@with_and_without_cluster
@pytest.mark.parametrize(
    ("trouble", "code", "reboots"), [("bad_drivers", "driver_restored", 2), ("unbuildable", "module_build_failed", 0)]
)
def test_a_bad_driver_stops_at_the_canary_and_stays_marked(trouble, code, reboots, cluster):
    with pool(cluster=cluster, limit=3) as world:
        for host in world:
            setattr(host, trouble, {NEW})
        assert code in world.run("rollout").findings["gpu-000"]
        for playbook in ("reconcile", "rollout"):
            world.run(playbook)
            assert outcomes(world) == [(OLD, reboots), (OLD, 0), (OLD, 0), (OLD, 0)]
            assert (bad_drivers(world), world.pool.configuration.driver) == ([NEW], OLD)
            world.referee.assert_at_rest()


def test_a_node_that_cannot_be_restored_is_parked_after_two_reboots():
    with pool(size=2) as world:
        world[0].bad_drivers = {NEW, OLD}
        assert world.run("rollout").findings["gpu-000"] == ["node_parked"]
        assert "node_parked" in world.reconcile_on_schedule(runs=2).findings["gpu-000"]
        assert (outcomes(world), world[0].node.cordoned) == ([(None, 2), (OLD, 0)], True)


@with_and_without_cluster
@pytest.mark.parametrize("mode", MODES)
def test_a_fault_from_before_the_maintenance_does_not_blame_the_revision(mode, cluster):
    with pool(size=2, cluster=cluster, gpu_maintenance_mode=mode) as world:
        world[0].faults = ["inforom_corrupt"]
        assert world.run("rollout").findings == {"gpu-000": ["inforom_corrupt"]}
        assert (outcomes(world), bad_drivers(world)) == ([(NEW, 1)] * 2, [])


@pytest.mark.parametrize("next_mode", ["drain", "safe"])
def test_a_fault_that_came_during_a_drain_does_not_blame_the_revision(next_mode):
    with pool(size=1) as world:
        (host,) = world
        host.start_job(600)
        world.run("rollout", gpu_maintenance_mode="drain", gpu_maintenance_wait=0)
        assert (host.operation.phase, host.operation.mode) == ("cordoned", "drain")
        host.faults = ["inforom_corrupt"]
        world.sleep(900)
        world.run("rollout", gpu_maintenance_mode=next_mode)
        assert (outcomes(world), bad_drivers(world)) == ([(NEW, 1)], [])


@with_and_without_cluster
@pytest.mark.parametrize(("tolerated", "last", "bad"), [(1, (OLD, 0), [NEW]), (2, (NEW, 1), [])])
def test_a_rollout_stops_only_past_the_tolerated_failures(tolerated, last, bad, cluster):
    with pool(cluster=cluster, gpu_node_pool_tolerated_failures=tolerated) as world:
        world[1].bad_drivers = world[2].bad_drivers = {NEW}
        world.run("rollout")
        world.reconcile_on_schedule()
        assert (outcomes(world), bad_drivers(world)) == ([(NEW, 1), (OLD, 2), (OLD, 2), last], bad)


def test_an_api_outage_while_the_canary_validates_restores_nothing():
    with pool(size=2, gpu_maintenance_boot_timeout=300) as world:
        play = world.start("rollout")
        world.until(lambda: world[0].operation and world[0].operation.phase == "validating", every=0.1)
        world.api.away_until = world.now + 1000
        play.wait()
        world.reconcile_on_schedule()
        assert (outcomes(world), bad_drivers(world)) == ([(NEW, 1)] * 2, [])


def test_the_users_own_check_can_fail_the_canary(tmp_path):
    with pool(size=2, gpu_maintenance_soak=200) as world:
        soaked = []
        world.hook("check", tmp_path, lambda host: soaked.append(world.now - host.booted[-1]) or host.loaded == OLD)
        world.run("rollout")
        assert soaked[0] > 200
        assert (outcomes(world), bad_drivers(world)) == ([(OLD, 2), (OLD, 0)], [NEW])


@with_and_without_cluster
def test_a_rollback_outranks_the_unchanged_inventory(cluster):
    with pool(size=2, cluster=cluster) as world:
        for playbook in ("rollout", "rollback", "rollout"):
            assert world.run(playbook).findings == {}
        assert outcomes(world) == [(OLD, 2)] * 2


@with_and_without_cluster
def test_deleting_a_pool_drops_its_rollout_requests_and_keeps_what_was_asked_of_its_hosts(cluster):
    with pool(size=2, cluster=cluster, limit=2, ansible_limit="all") as world:
        for host in world:
            Work(host, JOB)
        world.sleep(30)
        for playbook in ("reboot", "rollout"):
            world.run(playbook, gpu_maintenance_wait=0)
        assert [len(host.record.get("agenda").requests) for host in world] == [1 if cluster else 2] * 2
        for action in ("park", "delete_pool"):
            assert not world.run("control", baremetal_gpu_action=action, gpu_maintenance_reason="Fan 3").failure
        for host in world:
            left = host.record.get("agenda")
            assert (host.record.get("pool"), host.operation, left.parked) == (None, None, "Fan 3")
            assert [each.rollout for each in left.requests] == ([] if cluster else [""])
