"""Reboots against the model in tests/model, whose referee checks the promises throughout each test."""

import os
from functools import partial

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import reboot, request_queue
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import MODES
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.reboot import Permission
from builders import boot_id, observation

from model.chaos import Chaos
from model.work import SERVICE, Work
from model.world import World, fleet

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "2")))
in_each_mode = pytest.mark.parametrize("mode", MODES)
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])


def reboots(world):
    return [len(host.reboots) for host in world]


def is_finished(host):
    asked = request_queue.current(host.record).requests or (host.node and host.node.conditions.keys() - {"Ready"})
    return host.booted and not host.operation and not asked


def kill(world, play):
    play.kill()


def cut_power(world, play):
    world[0].cut_power()


def cut_power_unseen(world, play):
    """The host is back before the next call arrives."""
    world[0].cut_power()
    world.next_delay = 200


@pytest.mark.parametrize(("mode", "cluster"), [("safe", True), ("drain", True), ("immediate", True), ("safe", False)])
@pytest.mark.parametrize("fault", [kill, World.leave_a_worker_behind, cut_power, cut_power_unseen])
def test_a_fault_at_any_moment_repeats_no_reboot(fault, mode, cluster):
    def history(moment):
        with fleet(size=1, cluster=cluster, gpu_maintenance_mode=mode, gpu_maintenance_takeover_after=10) as world:
            (host,) = world
            host.boot_seconds = 20
            play = world.start("reboot")
            world.at_moment[moment] = partial(fault, world, play)
            world.join(play.process)
            if not is_finished(host):
                world.run("reboot")
            effects = list(world.effects)
            if moment:
                job = host.takes_jobs and is_finished(host) and host.start_job(1000)
                world.reconcile_on_schedule()
                world.referee.assert_at_rest()
                assert not job or not job.signalled, moment
            assert host.booted, moment
            assert len(host.reboots) <= 1, moment
            return effects

    # For speed, only the moments around each write are tried.
    for moment in sorted({each + offset for each in history(0) for offset in (0, 1)}):
        history(moment)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("setting", ["cluster", "plain", "plain, overlapping"])
@in_each_mode
def test_one_request_is_one_reboot_whatever_goes_wrong(mode, setting, seed):
    with fleet(seed, 4, setting == "cluster", gpu_maintenance_mode=mode) as world:
        overlapping, limit = setting != "plain", world.random.choice([1, 2])
        world.variables |= {"gpu_maintenance_max_unavailable": limit, "gpu_maintenance_max_cordoned": 2}
        world.variables |= {"gpu_maintenance_request_id": "ticket-1"}
        # Without a cluster the limit holds only within a run.
        world.referee.limit, world.referee.drain_limit = 4 if setting == "plain, overlapping" else limit, 2
        chaos = Chaos(world, 1200)
        chaos.jobs()
        chaos.power_cuts(900)
        chaos.outages(400)
        chaos.stalls(0.01)
        chaos.runs(60, lambda: world.start(world.random.choice(["reboot", "reconcile"])), overlapping)
        chaos.wait()
        world.reconcile_on_schedule()
        world.run("reboot")
        world.reconcile_on_schedule()
        world.referee.assert_at_rest()
        assert all(host.booted for host in world)
        assert max(reboots(world)) <= 1


@pytest.mark.parametrize("seed", range(3 * len(SEEDS)))
def test_no_request_is_lost_among_other_requests_cancellations_and_cordons(seed):
    with fleet(seed, 3, gpu_maintenance_max_cordoned=3) as world:
        world.referee.drain_limit = 3
        chaos, asked = Chaos(world, 1500), {host: [] for host in world}
        cancelled = dict.fromkeys(world, 0)

        def ask():
            asked[host := chaos.any_host()].append(world.now)
            world.request(host, world.random.choice(["safe", "safe", "drain", "immediate"]), f"at {world.now}")

        def cancel():
            cancelled[host := chaos.any_host()] = world.now
            host.node.withdraw()

        chaos.jobs()
        chaos.every(150, ask)
        chaos.every(400, cancel)
        chaos.every(900, lambda: chaos.any_host().node.cordon())
        chaos.power_cuts(900)
        chaos.outages(500)
        chaos.stalls(0.01)
        chaos.runs(60, partial(world.start, "reconcile", gpu_maintenance_wait=300), overlapping=True)
        chaos.wait()
        world.reconcile_on_schedule(runs=2)
        for host in world:
            host.node.uncordon()
        world.reconcile_on_schedule()
        world.referee.assert_at_rest()
        for host, times in asked.items():
            assert len(host.reboots) <= len(times)
            assert not times or max(times) < max([cancelled[host], *host.booted]), f"{host.name} lost a request"


@pytest.mark.slow
def test_a_worker_that_was_left_behind_cannot_go_on_with_a_cancelled_reboot():
    def history(moment):
        with fleet(size=1, gpu_maintenance_takeover_after=10) as world:
            world.request(world[0])
            play = world.start("reconcile")
            world.at_moment[moment] = partial(world.leave_a_worker_behind, play)
            world.sleep(100)
            moments, had_begun = world.moments, bool(world[0].going_down or world[0].reboots)
            world[0].node.withdraw()
            world.run("reconcile")
            world.reconcile_on_schedule()
            world.referee.assert_at_rest()
            assert reboots(world) == [had_begun], moment
            return moments

    for moment in range(1, history(0)):
        history(moment)


@with_and_without_cluster
def test_a_slow_run_does_not_ask_again_for_what_another_has_served_meanwhile(cluster):
    for moment in range(1, 12):
        with fleet(size=1, cluster=cluster, gpu_maintenance_request_id="ticket-1") as world:
            world.at_moment[moment] = partial(setattr, world, "next_delay", 400)
            world.start("reboot")
            world.sleep(30)
            world.run("reboot")
            world.reconcile_on_schedule()
            assert reboots(world) == [1], moment
            world.referee.assert_at_rest()


@with_and_without_cluster
@pytest.mark.parametrize("mode", ["safe", "drain"])
def test_a_job_finishes_before_its_host_reboots(mode, cluster):
    with fleet(cluster=cluster, gpu_maintenance_mode=mode) as world:
        jobs = [host.start_job(900) for host in world]
        assert world.run("reboot").findings == {}
        assert [job.outcome for job in jobs] == ["finished"] * 3
        assert reboots(world) == [1, 1, 1]
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_immediate_mode_gives_a_job_that_ignores_sigterm_ten_minutes(cluster):
    with fleet(size=2, cluster=cluster, gpu_maintenance_mode="immediate") as world:
        polite, stubborn = world[0].start_job(9000), world[1].start_job(9000, ignores_sigterm=True)
        assert world.run("reboot").findings == {}
        assert polite.outcome == "terminated"
        assert world[0].reboots[0] - polite.signalled < 60
        assert 595 < world[1].reboots[0] - stubborn.signalled < 660


def test_a_job_that_lands_just_before_the_cordon_lifts_it_again():
    with fleet(size=1) as world:
        (host,) = world
        host.node.job_races_cordon = True
        play = world.start("reboot")
        world.until(lambda: host.jobs)
        (job,) = host.jobs
        world.sleep(30)
        assert (host.node.cordoned, world.slots) == (False, {})
        assert (play.wait().findings, job.outcome, reboots(world)) == ({}, "finished", [1])


def test_a_budget_is_waited_out_with_the_node_open():
    with fleet(size=1) as world:
        service = Work(world[0], SERVICE, protected_until=world.now + 1000)
        play = world.start("reboot")
        world.sleep(900)
        assert not world[0].node.cordoned
        assert (play.wait().findings, service.outcome, reboots(world)) == ({}, "terminated", [1])


def test_another_run_takes_over_when_the_lease_ends_and_no_capacity_is_freed():
    with fleet() as world:
        first = world.start("reboot")
        world.until(lambda: world[0].going_down)
        first.kill()
        (slot,) = world.slots.values()
        second = world.start("reconcile", gpu_maintenance_wait=3600)
        world.until(lambda: world.slots.get(world[0].node.name, {}).get("holder") != slot["holder"])
        assert world.now >= slot["expires"]
        assert (second.wait().findings, reboots(world)) == ({}, [1, 1, 1])
        world.referee.assert_at_rest()


def test_runs_of_one_name_that_start_together_tell_their_slots_apart():
    with fleet(size=1, awx_job_id=7) as world:
        world.latency = 0
        plays = [world.start("reboot") for _run in range(2)]
        holders = {play.wait().shared["baremetal_gpu_round"]["memory"]["run"]["holder"] for play in plays}
        assert (len(holders), len({each.rpartition(" (")[0] for each in holders}), reboots(world)) == (2, 1, [1])


@pytest.mark.parametrize("has_service", [False, True], ids=["empty", "evicting"])
@pytest.mark.slow
def test_an_api_outage_only_pauses_a_maintenance(has_service):
    struck = set()

    def lose_the_api(world):
        if (operation := world[0].operation) and operation.is_in_maintenance:
            struck.add(operation.phase)
            world.api.away_until = world.now + 900

    def history(moment):
        with fleet(size=2) as world:
            if has_service:
                Work(world[0], SERVICE)
            world.at_moment[moment] = partial(lose_the_api, world)
            play = world.start("reboot")
            world.until(lambda: world[0].booted and not world[0].operation)
            effects = list(world.effects)
            assert (play.wait().findings, reboots(world)) == ({}, [1, 1]), moment
            world.referee.assert_at_rest()
            return effects

    for moment in {each + 1 for each in history(0)}:
        history(moment)
    assert struck == {"slot_taken", "rebooting", "validating", "returning"} | ({"cordoned"} if has_service else set())


@pytest.mark.parametrize("has_service", [False, True], ids=["empty", "evicting"])
def test_each_event_of_a_maintenance_is_recorded_once_and_in_order(has_service):
    with fleet(size=1) as world:
        if has_service:
            Work(world[0], SERVICE)
        world.run("reboot")
        reasons = [reason for _node, reason, _text in world.api.events]
        assert reasons == ["RebootRequested", "CordonedForReboot", "Rebooting", "RebootCompleted"]


def test_an_idle_nodes_maintenance_makes_no_call_that_it_can_spare():
    with fleet(size=1) as world:
        (host,) = world
        world.start("reboot")
        world.until(lambda: host.node.cordoned, every=0.01)
        assert host.calls[-3:] == ["host_operation", "check_boot", "store"]
        host.calls.clear()
        world.until(lambda: host.going_down, every=0.01)
        assert host.calls == ["reboot"]
        world.until(lambda: host.operation.phase == "validating", every=0.01)
        world.until(lambda: not host.node.cordoned, every=0.01)
        assert host.calls[-2:] == ["host_operation", "probe"]


def test_a_request_made_during_a_reboot_gets_a_reboot_of_its_own():
    with fleet(size=1) as world:
        world.request(world[0], reason="firmware")
        world.start("reconcile")
        world.until(lambda: not world[0].up)
        world.request(world[0], reason="kernel")
        world.reconcile_on_schedule()
        assert [text for _node, reason, text in world.api.events if reason == "RebootCompleted"] == [
            "firmware",
            "kernel",
        ]
        assert reboots(world) == [2]
        world.referee.assert_at_rest()


@pytest.mark.parametrize("mode", ["safe", "drain"])
def test_clearing_the_condition_cancels_a_reboot_that_has_not_begun(mode):
    with fleet(size=1) as world:
        world[0].start_job(600)
        world.request(world[0], mode)
        assert world.run("reconcile").findings == {"gpu-000": ["host_busy"]}
        assert world[0].node.cordoned == (mode == "drain")
        world[0].node.withdraw()
        world.sleep(900)
        assert (world.run("reconcile").findings, reboots(world)) == ({}, [0])
        world.referee.assert_at_rest()


@in_each_mode
def test_someone_elses_cordon_stays_and_counts_against_the_limit(mode):
    with fleet(size=2, gpu_maintenance_mode=mode) as world:
        world[1].node.cordon()
        assert world.run("reboot").findings == {"gpu-000": ["maintenance_queued"]}
        assert (reboots(world), world[1].node.cordoned) == ([0, 1], True)


@with_and_without_cluster
@pytest.mark.parametrize(("hangs", "findings", "rebooted"), [(1, None, [1, 1]), (9, ["reboot_timed_out"], [1, 0])])
def test_a_host_that_does_not_come_back_gets_one_power_cycle(hangs, findings, rebooted, cluster, tmp_path):
    with fleet(size=2, cluster=cluster, gpu_maintenance_boot_timeout=300) as world:
        world.hook("power_cycle", tmp_path, lambda host: host.power_cycle())
        world[0].hangs = hangs
        assert world.run("reboot").findings.get("gpu-000") == findings
        world.reconcile_on_schedule(runs=3)
        assert (world[0].power_cycles, reboots(world)) == (1, rebooted)


@with_and_without_cluster
def test_a_host_that_returns_sick_is_parked_until_it_is_mended(cluster):
    with fleet(size=2, cluster=cluster) as world:
        world[0].faults_after_boot = ["inforom_corrupt"]
        assert world.run("reboot").findings == {"gpu-000": ["node_parked"], "gpu-001": ["maintenance_queued"]}
        assert world.reconcile_on_schedule(runs=2).findings["gpu-000"] == ["node_parked"]
        assert reboots(world) == [1, 0]
        world[0].faults = []
        world.reconcile_on_schedule()
        assert reboots(world) == [1, 1]
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_a_finding_that_calls_for_a_reboot_gets_one_by_opt_in_and_no_second(cluster):
    with fleet(size=2, cluster=cluster, gpu_maintenance_max_unavailable=2) as world:
        world.referee.limit = 2
        world[0].faults = world[0].faults_after_boot = ["memory_repair_pending"]
        world[1].faults = ["inforom_corrupt"]
        world.run("reconcile")
        assert reboots(world) == [0, 0]
        world.referee.modes["gpu-000"].add("safe")
        for _run in range(3):
            world.run("reconcile", gpu_maintenance_on_findings=True)
            assert reboots(world) == [1, 0]


def test_the_ownership_label_follows_the_prefix_unless_it_is_set():
    with fleet(size=1, baremetal_gpu_label_prefix="gpu.example.com") as world:
        assert (world.run("reboot").findings, reboots(world)) == ({"gpu-000": ["reboot_refused"]}, [0])
        world.run("reboot", gpu_maintenance_ownership_label="baremetal.gpu/managed=true")
        assert reboots(world) == [1]
        assert world[0].node.raw["metadata"]["labels"]["gpu.example.com/driver-branch"] == "570"


def test_a_clusters_only_node_takes_the_api_with_it_and_keeps_its_services():
    with fleet(size=1, alone=True) as world:
        service = Work(world[0], SERVICE)
        assert (world.run("reboot").findings, reboots(world), service.outcome) == ({}, [1], None)
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_with_twenty_busy_nodes_an_idle_one_reboots_at_once(cluster):
    with fleet(size=21, cluster=cluster, gpu_maintenance_wait=0) as world:
        *busy, idle = world
        for host in busy:
            host.start_job(9000)
        began = world.now
        assert world.run("reboot").findings == {host.name: ["host_busy"] for host in busy}
        assert idle.reboots[0] - began < 60


def test_waiting_costs_the_api_no_more_for_forty_nodes_than_for_two():
    def requests_while_waiting(size):
        with fleet(size=size) as world:
            for host in world:
                host.start_job(9000)
            world.start("reboot")
            world.sleep(600)
            world.api.requests.clear()
            world.sleep(600)
            return world.api.requests.total()

    assert 0 < requests_while_waiting(40) <= 1.1 * requests_while_waiting(2)


def test_a_seed_fixes_the_history():
    def history():
        with fleet(7) as world:
            Chaos(world, 600).jobs()
            world.start("reconcile")
            world.run("reboot")
            return [host.reboots for host in world], world.api.events

    assert history() == history()


ELSEWHERE = boot_id(9)


@pytest.mark.parametrize(
    ("workload", "permission", "refused"),
    [
        ({}, Permission(ELSEWHERE), False),
        ({"control_plane": ["etcd"]}, Permission(ELSEWHERE, ["kubernetes"]), True),
        ({"control_plane": ["etcd"]}, Permission(ELSEWHERE, ends_jobs=True), True),
        ({"control_plane": ["etcd"]}, Permission(ELSEWHERE, control_plane=True), False),
        ({"schedulers": ["kubernetes"], "pod_sandboxes": 2}, Permission(ELSEWHERE), True),
        ({"schedulers": ["kubernetes"], "pod_sandboxes": 2}, Permission(ELSEWHERE, ["kubernetes"]), False),
        ({"schedulers": ["kubernetes", "slurm"]}, Permission(ELSEWHERE, ["kubernetes"]), True),
        ({"schedulers": ["kubernetes", "slurm"]}, Permission(ELSEWHERE, ["kubernetes", "slurm"]), False),
        ({"pod_sandboxes": 1}, Permission(ELSEWHERE, ["kubernetes"]), True),
        ({"gpu_jobs": ["train"]}, Permission(ELSEWHERE), True),
        ({"gpu_jobs": ["train"]}, Permission(ELSEWHERE, ends_jobs=True), False),
        ({"gpu_jobs": ["train"]}, Permission(ELSEWHERE, force=True), False),
        ({"gpu_jobs": ["train"], "gpu_job_pods": {"train": "a"}}, Permission(ELSEWHERE, excused_pods=["a"]), False),
        ({"gpu_jobs": ["train"], "gpu_job_pods": {"train": "b"}}, Permission(ELSEWHERE, excused_pods=["a"]), True),
    ],
)
def test_who_may_be_rebooted(workload, permission, refused):
    assert bool(reboot.objections(observation(**workload), permission)) == refused


def test_not_even_force_reboots_the_controller():
    with fleet(size=1) as world:
        host = world.called = world[0]
        with pytest.raises(Refusal, match="the machine that runs Ansible"):
            reboot.start(host.record, host.observe(), "id", "test", Permission(host.boot_id, force=True))
