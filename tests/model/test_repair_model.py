"""Quarantine and repair against the model in tests/model, whose referee checks the promises throughout each test."""

import os
from contextlib import contextmanager

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import history

from model.chaos import Chaos
from model.host import OLD
from model.sickness import CURES, GPU, OTHER_GPU, PLUGIN
from model.work import SERVICE, Work
from model.world import fleet, pool

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "1")))
LADDER = ["reset", "reboot", "power_cycle"]
CLOSED = {"gpu_maintenance_windows": ["Sun 01:00-02:00"]}
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])


@contextmanager
def repairing(seed=0, size=2, cluster=True, bmc=True, **variables):
    with fleet(seed, size, cluster, **{"gpu_maintenance_repair": True} | variables) as world:
        if bmc:
            world.add_bmc()
        for host in world if cluster else ():
            host.sickness.add_device_plugin()
        yield world


def control(world, action, host, **variables):
    limit = {"hosts": [host.name], "ansible_limit": host.name}
    return world.run("control", baremetal_gpu_action=action, **limit, **variables)


def attempts(host, gpu=GPU):
    return [(each.rung, each.outcome) for each in history.recorded(host.record).attempts_on(gpu)]


def is_quarantined(host):
    is_marked = not host.node or (host.node.cordoned and host.node.conditions.get("GpuQuarantined") == "True")
    return bool(host.operation and host.operation.quarantined and is_marked)


def events(world):
    return [reason for _node, reason, _message in world.api.events]


@with_and_without_cluster
@pytest.mark.parametrize("cure", LADDER)
def test_the_ladder_is_climbed_only_as_far_as_needed(cluster, cure):
    with repairing(cluster=cluster) as world:
        host, climbed = world[0], LADDER[: LADDER.index(cure) + 1]
        host.sickness.strike(cure)
        play = world.run("reconcile")
        assert (play.states, host.sickness.treatments) == (["repaired", "ready"], climbed)
        assert "passed the health check and the CUDA probe" in play.report
        assert attempts(host) == [*((each, "not_cured") for each in climbed[:-1]), (cure, "cured")]
        assert [before for _saved, before in host.sickness.evidence.values()] == [0]
        assert world[1].calls == ["host_survey"] or cure == "power_cycle", "only the intent of a cycle is kept there"
        assert not cluster or (events(world)[0], events(world)[-1]) == ("Quarantined", "QuarantineLifted")
        assert world.run("reconcile").rounds == 0
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_a_gpu_that_nothing_cures_stays_parked_until_it_is_released(cluster):
    with repairing(cluster=cluster) as world:
        host = world[0]
        host.sickness.strike("nothing")
        play = world.run("reconcile")
        assert (play.findings, host.sickness.treatments) == ({host.name: ["gpu_needs_replacement"]}, LADDER)
        assert "Tried: GPU reset, reboot, power cycle." in play.report
        assert ("no scheduler to close" in play.report) != cluster
        host.sickness.faults = []
        world.run("reboot", hosts=[host.name])
        assert (world.run("reconcile").states[0], is_quarantined(host)) == ("parked", True)
        assert world.run("doctor").shared["baremetal_gpu_summary"]["failures"] == {host.name: "gpu_needs_replacement"}
        assert (control(world, "release", host).states, len(host.gpus.requests)) == (["repaired"], 1)
        world.referee.assert_at_rest()


def test_a_new_card_is_noticed_and_tested():
    with repairing(size=1) as world:
        world[0].sickness.strike("nothing", "memory_repair_failed")
        assert (world.run("reconcile").states, world[0].sickness.treatments) == (["parked"], [])
        assert world[0].sickness.evidence
        world[0].sickness.replace_card()
        assert (world.run("reconcile").states, len(world[0].gpus.requests)) == (["repaired"], 1)
        world.referee.assert_at_rest()


@pytest.mark.parametrize(
    ("fault", "treatments", "state"),
    [
        ({"code": "fabric_not_ready", "gpu": None, "cured_by": "restart"}, ["restart"], "repaired"),
        ({"code": "cri_unavailable", "gpu": None, "cured_by": "reboot"}, ["restart"], "quarantined"),
        ({"code": "xid", "recovery": "reboot", "cured_by": "reset"}, ["reboot"], "repaired"),
        ({"code": "xid", "recovery": "inspection", "cured_by": "reset"}, [], "quarantined"),
        ({"code": "version_mismatch", "gpu": None, "cured_by": "nothing"}, ["reboot"], "quarantined"),
        ({"code": "toolkit_skew", "gpu": None, "cured_by": "reset"}, [], "quarantined"),
        ({"code": "xid_application", "cured_by": "reset"}, [], "ready"),
        ({"code": "nvidia_smi_garbled", "gpu": None, "cured_by": "reset"}, [], "sick"),
    ],
    ids=lambda each: each["code"] if isinstance(each, dict) else "",
)
def test_the_first_rung_and_the_last_follow_the_finding(fault, treatments, state):
    with repairing(size=1, gpu_maintenance_on_findings=True) as world:
        world[0].sickness.strike(**fault)
        first = world.run("reconcile").states
        world.run("reconcile")
        assert (first, world[0].sickness.treatments) == ([state], treatments)
        assert world[0].node.cordoned == (state == "quarantined")


def test_nothing_happens_without_the_opt_in_or_for_a_waived_fault_or_a_failed_check():
    with repairing(size=1) as world:
        host = world[0]
        host.sickness.strike("reset")
        assert world.run("reconcile", gpu_maintenance_repair=False).states == ["sick"]
        world.run("reconcile", gpu_health_waivers=[{"code": "xid", "reason": "known"}])
        host.faults = None
        assert world.run("reconcile").findings == {host.name: ["check_incomplete"]}
        assert set(host.calls) == {"host_survey"}


@with_and_without_cluster
def test_quarantine_waits_for_no_window_and_a_rung_for_the_window_and_the_job(cluster):
    with repairing(cluster=cluster) as world:
        host, job = world[0], world[0].start_job(900)
        service = cluster and Work(host, SERVICE)
        world.sleep(30)
        host.sickness.strike("reset")
        for variables in (CLOSED, {}):
            assert world.run("reconcile", **variables).states[0] == "quarantined"
            assert (is_quarantined(host), host.sickness.treatments, world.slots) == (True, [], {})
        world.sleep(900)
        assert "a maintenance window" in world.run("reconcile", **CLOSED).report
        assert (job.outcome, host.sickness.treatments, len(host.sickness.evidence)) == ("finished", [], 2)
        assert world.run("reconcile").states[0] == "repaired"
        assert not service or not service.signalled, "a reset needs no eviction"
        world.referee.assert_at_rest()


@with_and_without_cluster
@pytest.mark.parametrize("stubborn", [False, True])
def test_the_user_may_choose_to_end_the_jobs(cluster, stubborn):
    with repairing(cluster=cluster, gpu_maintenance_repair_mode="immediate") as world:
        world.referee.modes[world[0].name].add("immediate")
        job = world[0].start_job(100_000, ignores_sigterm=stubborn)
        world[0].sickness.strike("reset")
        assert (world.run("reconcile").states[0], job.outcome != "finished") == ("repaired", True)
        assert stubborn or world[0].sickness.treatments == ["reset"]
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_more_sick_nodes_than_the_limit_are_repaired_in_turn_past_one_with_a_long_job(cluster):
    with repairing(size=4, cluster=cluster, gpu_maintenance_repair_max_sick="100%") as world:
        world[0].start_job(7 * 24 * 3600)
        for host, cure in zip(world, ["reset", "nothing", "reboot", "reset"], strict=True):
            host.sickness.strike(cure)
        assert world.run("reconcile").states == ["quarantined", "parked", "repaired", "repaired"]
        assert (world.referee.most_taken, world.slots) == (1, {})


def test_a_repair_outside_the_run_holds_the_slot_of_a_plain_pool():
    with repairing(cluster=False, gpu_maintenance_repair_max_sick=2) as world:
        for host in world:
            host.sickness.strike("reset")
        play = world.start("reconcile", hosts=[world[0].name])
        world.until(lambda: world[0].locked)
        play.kill()
        assert "a free slot" in world.run("reconcile", hosts=[world[1].name]).report
        assert (is_quarantined(world[1]), world[1].sickness.treatments) == (True, [])


def test_a_recurring_fault_ends_in_replacement_and_old_repairs_stop_counting():
    with repairing(gpu_maintenance_repair_attempts=2) as world:
        host = world[0]

        def relapse(gpu=GPU):
            world.sleep(4000)
            host.sickness.strike("reset", gpu=gpu)
            return world.run("reconcile")

        relapse()
        host.record.sections[history.SECTION] = history.GpuHistory(
            [history.Card(GPU, attempts=[history.Attempt("old", "reset", int(world.now) - 31 * 24 * 3600)])]
        )
        assert [relapse(gpu).states[0] for gpu in (GPU, GPU, OTHER_GPU)] == ["repaired"] * 3
        assert f"GPU {GPU} has had 2 repairs in 30 days already." in relapse().report
        assert (host.sickness.treatments, attempts(host)[-1][0]) == (["reset"] * 4, "replace")
        assert control(world, "release", host).states == ["parked"], "the same card is still sick"
        assert control(world, "repair", host).states == ["repaired"]


@with_and_without_cluster
@pytest.mark.parametrize("hosts", [None, ["gpu-001"]], ids=["all", "limited"])
def test_a_pool_wide_fault_trips_the_breaker_and_one_sick_node_does_not(cluster, hosts):
    with repairing(size=3, cluster=cluster) as world:
        for host in world:
            host.sickness.strike("reset")
        play = world.run("reconcile", hosts=hosts)
        assert "3 of the 3 nodes of pool default have turned sick at once" in play.report
        assert list(play.shared["baremetal_gpu_summary"]["failures"]) == (hosts or list(world.hosts))
        assert [(host.operation, host.sickness.treatments) for host in world] == [(None, [])] * 3
        assert control(world, "repair", world[0]).states == ["repaired"]
        world[2].sickness.faults = []
        world.run("reconcile", hosts=hosts)
        assert world[1].sickness.treatments == ["reset"]
        world.referee.assert_at_rest()


def test_the_breaker_counts_recent_quarantines_and_stops_their_repair():
    with repairing(size=3) as world:
        world[0].sickness.strike("reset")
        world.run("reconcile", **CLOSED)
        world[1].sickness.strike("reset")
        play = world.run("reconcile")
        assert ["repair_halted" in play.findings[name] for name in ("gpu-000", "gpu-001")] == [True, True]
        assert (is_quarantined(world[0]), world[0].sickness.treatments, world[1].operation) == (True, [], None)
        world.sleep(3600)
        assert world.run("reconcile").states == ["repaired", "repaired", "ready"]


def test_a_cause_that_goes_away_lifts_the_quarantine_only_on_evidence():
    with repairing(size=1) as world:
        host = world[0]
        host.start_job(600)
        host.sickness.strike("reset")
        world.run("reconcile")
        host.sickness.faults = []
        assert (world.run("reconcile").states, is_quarantined(host)) == (["quarantined"], True)
        world.sleep(600)
        host.sickness.strike("reset", "nvidia_smi_garbled", None)
        assert (world.run("reconcile").states, host.gpus.requests) == (["parked"], [])
        host.sickness.faults = []
        assert (world.run("reconcile").states, len(host.gpus.requests)) == (["repaired"], 1)
        assert host.sickness.treatments == []
        world.referee.assert_at_rest()


def test_a_mended_configuration_returns_a_busy_node_unverified():
    with repairing(size=1) as world:
        world[0].start_job(100_000)
        world[0].sickness.strike("nothing", "toolkit_skew", None)
        assert world.run("reconcile").states == ["quarantined"]
        world[0].sickness.faults = []
        assert "its GPUs are unverified" in world.run("reconcile").report
        world.referee.assert_at_rest()


def test_a_node_without_cuda_returns_on_health_alone_and_one_that_computes_wrongly_does_not():
    with repairing(gpu_maintenance_repair_max_sick=2) as world:
        world.run("verify", gpu_verify_level="quick")
        world[0].gpus.has_cuda, world[1].gpus.wrong_on = False, {OLD}
        for host in world:
            host.sickness.strike("reset")
        play = world.run("reconcile")
        assert (play.states, attempts(world[0])) == (["repaired", "parked"], [("reset", "unverified")])
        assert world[1].sickness.treatments == LADDER


def test_a_gpu_that_a_test_has_condemned_is_repaired_and_given_the_same_test():
    with repairing(size=1) as world:
        world.run("verify")
        world[0].gpus.wrong_on = {OLD}
        assert world.run("verify").states == ["parked"]
        world[0].gpus.wrong_on = set()
        assert (world.run("reconcile").states, world[0].sickness.treatments) == (["repaired"], ["reset"])
        assert world[0].gpus.requests[-1].level == "standard"


def test_a_failed_reset_leads_to_a_reboot_and_the_operators_pods_come_back():
    with repairing(size=1) as world:
        world[0].sickness.strike("reset")
        world[0].sickness.reset_fails = True
        world.run("reconcile")
        assert attempts(world[0]) == [("reset", "failed"), ("reboot", "cured")]
        assert world[0].sickness.plugin


def test_someone_elses_cordon_and_the_users_park_stay():
    with repairing(gpu_maintenance_repair_max_sick=2) as world:
        world[0].node.cordon()
        world[1].out_by_itself = True
        control(world, "park", world[1], gpu_maintenance_reason="a new fan")
        for host in world:
            host.sickness.strike("reset")
        world.run("reconcile")
        assert [(host.node.cordoned, host.sickness.treatments) for host in world] == [(True, ["reset"]), (True, [])]
        assert [host.operation for host in world] == [None, None]


def test_parking_a_quarantined_node_holds_its_repair_and_a_lifted_cordon_is_put_back():
    with repairing(size=1) as world:
        host = world[0]
        host.sickness.strike("reset")
        world.run("reconcile", **CLOSED)
        host.node.cordoned_by_admin = True
        host.node.uncordon()
        world.run("reconcile", **CLOSED)
        assert is_quarantined(host)
        control(world, "park", host, gpu_maintenance_reason="I am looking at it")
        world.run("reconcile")
        control(world, "release", host)
        assert (is_quarantined(host), host.sickness.treatments) == (True, [])
        assert world.run("reconcile").states == ["repaired"]
        world.referee.assert_at_rest()


def test_a_request_needs_no_opt_in_and_reconcile_finishes_it_unless_it_is_cancelled():
    with repairing(gpu_maintenance_repair=False) as world:
        assert control(world, "repair", world[0]).findings == {"gpu-000": ["nothing_to_repair"]}
        assert "for one host" in world.run("control", baremetal_gpu_action="repair", ansible_limit="all").failure
        for host in world:
            host.sickness.strike("reset")
            assert control(world, "repair", host, **CLOSED).states == ["quarantined"]
        control(world, "cancel", world[1])
        assert world.run("reconcile").states == ["repaired", "quarantined"]
        world[1].node.cordoned_by_admin = True  # As it is from now on.
        control(world, "retire", world[1])
        assert "GpuQuarantined" not in world[1].node.conditions


def test_a_node_that_is_not_ours_is_left_alone_and_an_only_node_is_not_cordoned_to_wait():
    with repairing(size=1, gpu_maintenance_ownership_label="team=ml") as world:
        world[0].sickness.strike("reset")
        assert "not quarantined, because Node gpu-000.example lacks" in world.run("reconcile").report
        assert not world[0].operation
    with repairing(size=1, alone=True) as world:
        world[0].sickness.strike("reset")
        assert "only node, so it is not cordoned" in world.run("reconcile", **CLOSED).report
        assert (world[0].node.cordoned, world[0].node.conditions["GpuQuarantined"]) == (False, "True")
        assert world.run("reconcile").states == ["repaired"]
        world.referee.assert_at_rest()


def test_a_bmc_of_another_host_holds_the_ladder_and_none_at_all_ends_it():
    with repairing(size=1) as world:
        world[0].bmc.serial = "another"
        world[0].sickness.strike("power_cycle")
        assert "bmc_mismatch" in world.run("reconcile").findings["gpu-000"]
        assert (world[0].bmc.requests, is_quarantined(world[0]), world.slots) == ([], True, {})
        world[0].bmc.serial = "gpu-000"
        assert (world.run("reconcile").states, world[0].sickness.treatments) == (["repaired"], LADDER)
    with repairing(size=1, bmc=False) as world:
        world[0].sickness.strike("power_cycle")
        assert "A power cycle may still cure it, and was not tried" in world.run("reconcile").report


def test_the_users_hook_cycles_the_power(tmp_path):
    with repairing(size=1, bmc=False) as world:
        world.hook("power_cycle", tmp_path, lambda host: host.power_cycle())
        world[0].sickness.strike("power_cycle")
        assert (world.run("reconcile").states, world[0].sickness.treatments) == (["repaired"], LADDER)


def test_plan_and_check_mode_say_what_would_be_done_and_change_nothing():
    with pool(size=2, gpu_maintenance_repair=True) as world:
        world[0].sickness.strike("reset")
        before, would = len(world.effects), f"would quarantine it for xid on GPU {GPU}, and reset GPU {GPU} for xid."
        assert f"gpu-000: reconcile.yml {would}" in world.run("plan").report
        assert f"gpu-000: The run {would}" in world.run("reconcile", check_mode=True).report
        assert would in control(world, "repair", world[0], check_mode=True).report
        world[1].sickness.strike("reset")
        for play in (world.run("plan"), world.run("reconcile", check_mode=True)):
            assert ("repair_halted" in play.report, "would quarantine" in play.report) == (True, False)
        assert len(world.effects) == before


def test_a_rollout_passes_over_a_node_that_waits_for_its_repair():
    with pool(size=3, limit=2, gpu_maintenance_repair=True) as world:
        world[0].sickness.strike("reset")
        world.run("reconcile", **CLOSED)
        world.run("rollout", gpu_maintenance_wait=0)
        assert [host.loaded == OLD for host in world] == [True, False, False]
        world.reconcile_on_schedule()
        assert (world[0].sickness.treatments, world[0].loaded != OLD) == (["reset", "reboot"], True)
        world.referee.assert_at_rest()


@contextmanager
def on_its_way(cluster, cure):
    with repairing(cluster=cluster, validator=False) as world:
        world[0].sickness.strike(cure)
        yield world, world.start("reconcile")


def assert_finished(world, cure):
    host = world[0]
    world.reconcile_on_schedule(runs=4)
    assert host.bmc.is_on
    assert not host.node or host.node.raw["metadata"]["labels"][PLUGIN] == "true"
    world.referee.assert_at_rest(parked=[host] * (cure == "nothing"))


@with_and_without_cluster
@pytest.mark.parametrize("cure", ["power_cycle", pytest.param("nothing", marks=pytest.mark.slow)])
def test_a_run_that_is_killed_at_any_step_is_finished_by_the_next_with_no_rung_repeated(cluster, cure):
    with on_its_way(cluster, cure) as (world, play):
        play.wait()
        moments = sorted({each + 1 for each in world.effects})
    assert len(moments) > 20
    # The two differ only after the power cycle.
    for moment in moments if cure == "power_cycle" else moments[-8:]:
        with on_its_way(cluster, cure) as (world, play):
            world.at_moment[moment] = play.kill
            world.sleep(3600)  # The next run must do without what it could still read of a host that is going down.
            assert_finished(world, cure)
            assert world[0].sickness.treatments == LADDER, f"killed at {moment}"
            assert [rung for rung, _outcome in attempts(world[0])][:3] == LADDER


def test_a_power_cut_after_any_write_of_a_reset_leaves_nothing_behind():
    with on_its_way(True, "reset") as (world, play):
        play.wait()
        writes = world[0].record.writes
    for write in range(1, writes + 1):
        with on_its_way(True, "reset") as (world, _play):
            world[0].record.at_write[write] = world[0].cut_power
            assert_finished(world, "reset")
            assert len(world[0].sickness.treatments) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_overlapping_runs_that_are_killed_repair_a_busy_pool_within_the_limit(seed):
    with repairing(seed, size=4, gpu_maintenance_repair_max_sick="100%") as world:
        for host in world:
            host.sickness.strike(world.random.choice(CURES[1:]))
        incurable = [host for host in world if host.sickness.faults[0][1] == "nothing"]
        chaos = Chaos(world, 1500)
        chaos.jobs()
        chaos.outages(400)
        chaos.runs(100, lambda: world.start("reconcile", gpu_maintenance_wait=200), overlapping=True)
        chaos.wait()
        world.reconcile_on_schedule(runs=6)
        assert all(host.sickness.treatments == LADDER[: len(host.sickness.treatments)] for host in world)
        world.referee.assert_at_rest(parked=incurable)
