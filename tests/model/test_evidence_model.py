"""A node is ready, or returns, only on evidence. Against the model in tests/model."""

import pytest

from model.host import NEW, OLD
from model.validator import CUDA_ERROR
from model.world import fleet, pool

with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])
OPERANDS = "nvidia.com/gpu.deploy.operands"


def failures(play):
    return play.shared["baremetal_gpu_summary"]["failures"]


@with_and_without_cluster
def test_reconcile_reads_health_in_its_one_call_and_only_reports(cluster):
    with fleet(size=2, cluster=cluster) as world:
        world[0].faults = ["memory_repair_pending"]
        play = world.run("reconcile")
        assert (play.states, play.findings) == (["sick", "ready"], {"gpu-000": ["memory_repair_pending"]})
        assert (failures(play), world[0].calls, world[0].reboots) == ({}, ["host_survey"], [])
        assert not cluster or OPERANDS not in world[0].node.raw["metadata"]["labels"]


@pytest.mark.parametrize(("playbook", "action"), [("rollout", ""), ("control", "release"), ("control", "cancel")])
def test_no_playbook_calls_a_sick_host_ready(playbook, action):
    with pool(size=2, limit=2, ansible_limit="all", gpu_maintenance_reason="Fan 3") as world:
        world[0].faults = ["xid"]
        if action == "release":
            world.run("control", baremetal_gpu_action="park")
        play = world.run(playbook, baremetal_gpu_action=action, nvidia_driver_version="570")
        assert (play.states, play.findings, failures(play)) == (["sick", "ready"], {"gpu-000": ["xid"]}, {})


def test_a_host_whose_health_cannot_be_read_is_not_checked():
    with fleet(size=1) as world:
        world[0].faults = None
        play = world.run("reconcile")
        assert (play.states, failures(play)) == (["not checked"], {})


def test_a_driver_on_which_only_cuda_fails_stops_at_the_canary_and_is_restored():
    with pool(size=3, limit=3) as world:
        for host in world:
            host.cuda_fails = {NEW}
        began, play = world.now, world.run("rollout")
        assert (play.states, world.now - began < 1200) == (["restored", "waiting", "waiting"], True)
        assert ("cuda-validation" in play.report, CUDA_ERROR in play.report) == (True, True)
        assert [(host.loaded, len(host.reboots)) for host in world] == [(OLD, 2), (OLD, 0), (OLD, 0)]
        assert [each.configuration.driver for each in world.pool.revisions if each.bad] == [NEW]
        world.referee.assert_at_rest()


def test_a_validator_that_failed_before_the_change_does_not_blame_the_revision():
    with pool(size=1) as world:
        (host,) = world
        host.cuda_fails = {OLD, NEW}
        host.cut_power()
        world.sleep(900)
        assert world.run("reconcile").states == ["sick"]
        assert (world.run("rollout").states, len(host.reboots)) == (["parked"], 1)
        assert not any(each.bad for each in world.pool.revisions)
        host.cuda_fails = set()
        world.sleep(400)
        world.reconcile_on_schedule()
        world.referee.assert_at_rest()


def test_a_cluster_without_a_validator_works_and_says_what_was_not_checked():
    with fleet(size=1, validator=False) as world:
        play = world.run("reboot")
        assert (play.states, play.findings) == (["rebooted"], {"gpu-000": ["node_not_validated"]})


def test_a_node_that_served_mig_slices_does_not_return_with_whole_gpus():
    with fleet(size=1) as world:
        (host,) = world
        host.node.resources = {"nvidia.com/mig-1g.10gb": 7}
        host.node.report(gpus=1)
        host.node.resources = {"nvidia.com/gpu": 1}
        assert (world.run("reboot").states, host.node.cordoned) == (["parked"], True)


@with_and_without_cluster
def test_a_node_whose_undo_failed_is_parked_until_its_packages_are_mended(cluster):
    with pool(size=2, cluster=cluster, ansible_limit="all") as world:
        world[0].unbuildable = {OLD, NEW}
        play = world.run("rollout")
        assert (play.states, "change_staged" in play.findings["gpu-000"]) == (["parked", "waiting"], False)
        assert world.run("reconcile").states[0] == "parked"
        assert world.run("control", baremetal_gpu_action="release").states[0] == "parked"
        world[0].mend_packages()
        assert (world.run("reconcile").states[0], world[0].reboots) == ("ready", [])
        assert not world[0].operation


def test_a_clusters_only_node_is_not_said_to_stay_out_of_service():
    with fleet(size=1, alone=True) as world:
        world[0].faults_after_boot = ["inforom_corrupt"]
        report = world.run("reboot").report
        assert (world[0].node.cordoned, "out of service" in report, "only node" in report) == (False, False, True)


@pytest.mark.parametrize("playbook", ["reboot", "rollout"])
def test_a_misspelt_guard_takes_no_node_and_leaves_no_request(playbook):
    with pool(size=2) as world:
        assert "gpu_maintenance_windows" in world.run(playbook, gpu_maintenance_window="02:00-03:00").failure
        assert (world.run("reconcile").findings, [host.reboots for host in world]) == ({}, [[], []])


@with_and_without_cluster
@pytest.mark.parametrize("playbook", ["reboot", "reconcile"])
def test_with_a_misspelt_guard_a_node_that_is_out_is_still_finished(playbook, cluster):
    with fleet(size=2, cluster=cluster) as world:
        first = world.start("reboot")
        world.until(lambda: not world[0].up)
        first.kill()
        world.until(lambda: world[0].up)
        play = world.run(playbook, gpu_maintenance_max_unavailible=1)
        assert (failures(play)["gpu-001"], [len(host.reboots) for host in world]) == ("variable_misspelt", [1, 0])
        assert (world[0].operation, world.slots) == (None, {})


def test_other_near_misses_stay_warnings():
    with fleet(size=1) as world:
        play = world.run("reboot", gpu_maintenance_reasn="Fan 3")
        assert (play.findings, failures(play), len(world[0].reboots)) == ({"gpu-000": ["variable_misspelt"]}, {}, 1)


def test_a_node_is_not_called_ready_when_the_cluster_could_not_be_asked_about_it():
    with fleet(size=1) as world:
        play = world.start("reconcile")
        world.until(lambda: play.shared.get("baremetal_gpu_round"), every=0.001)
        world.api.away_until = world.now + 9000
        assert play.wait().states == ["not validated"]


def test_site_without_its_own_operator_still_reports_a_stuck_validator():
    only_the_driver = {"nvidia_containerd_enabled": False, "gpu_operator_enabled": False}
    with fleet(size=1, nvidia_driver_version="570", **only_the_driver) as world:
        world[0].cuda_fails = {OLD}
        world[0].cut_power()
        world.sleep(900)
        play = world.run("site")
        assert (play.states, play.findings, failures(play)) == (["sick"], {"gpu-000": ["validator_stuck"]}, {})


def test_a_refused_reboot_is_all_that_is_said_of_its_host():
    with fleet(size=1, gpu_maintenance_ownership_label="reserved=us") as world:
        world[0].faults = ["xid"]
        assert world.run("reboot").findings == {"gpu-000": ["reboot_refused"]}


def test_a_node_that_is_parked_for_its_validator_stays_parked_until_that_passes():
    with fleet(size=2) as world:
        host = world[0]
        host.cuda_fails = {OLD}
        assert world.run("reboot").states[0] == "parked"
        parked_at = host.operation.since
        assert world.run("reconcile").states[0] == "parked"
        assert (host.operation.awaits_scheduler, host.operation.since) == (True, parked_at)
        host.cuda_fails = set()
        host.cut_power()
        world.sleep(900)
        world.run("reconcile")
        assert host.operation is None
