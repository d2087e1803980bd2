"""Which task fails, what check mode says, and what the Operator's task insists on."""

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import FLEET

from model.host import NEW
from model.world import fleet, pool

POLL = "Take the host through its next phases"
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])


def test_a_failed_canary_is_red_in_its_poll_and_still_stops_the_rollout():
    with pool(size=2) as world:
        for host in world:
            host.cuda_fails = {NEW}
        play = world.run("rollout")
        assert (play.red, play.states, world.pool.rollout.state) == (
            [(POLL, "gpu-000")],
            ["restored", "waiting"],
            "stopped",
        )
        world.referee.assert_at_rest()


def test_a_host_that_does_not_answer_is_red_in_preflight_and_has_its_row():
    with fleet(size=2, cluster=False) as world:
        world[0].up = False
        play = world.run("reconcile")
        assert (play.red[0], play.states) == (
            ("Inspect the host and read its health", "gpu-000"),
            ["unreachable", "ready"],
        )
        assert {host for _task, host in play.red} == {"gpu-000"}


def test_health_that_only_reports_makes_no_task_red():
    with fleet(size=1) as world:
        world[0].faults = ["xid"]
        play = world.run("reconcile")
        assert (play.red, play.states) == ([], ["sick"])


@with_and_without_cluster
def test_check_mode_names_the_hosts_that_would_be_rebooted(cluster):
    with pool(size=2, cluster=cluster, ansible_limit="all", gpu_maintenance_reason="Fan 3") as world:
        assert "No host would be rebooted." in world.run("reconcile", check_mode=True).report
        assert "Would reboot: gpu-000, gpu-001." in world.run("rollout", check_mode=True).report
        world.run("control", baremetal_gpu_action="park", hosts=["gpu-001"])
        assert "Would reboot: gpu-000." in world.run("reboot", check_mode=True).report
        assert [host.reboots for host in world] == [[], []]


@with_and_without_cluster
def test_check_mode_counts_a_request_that_an_earlier_run_left(cluster):
    with fleet(size=2, cluster=cluster) as world:
        world[1].start_job(10_000)
        world.run("reboot", gpu_maintenance_wait=0, hosts=["gpu-001"])
        assert "Would reboot: gpu-001." in world.run("reconcile", check_mode=True).report


def test_the_operators_task_refuses_hosts_that_have_not_been_through_the_gate():
    with fleet(size=1) as world:
        play = world.run("reconcile")
        labels = dict(world[0].node.raw["metadata"]["labels"])
        task = {"name": "deploy", "baremetal.gpu.operator_release": {"task": "deploy"}, "register": FLEET}
        play.process = world.spawn(lambda: play.run_once(task, "gpu-000"))
        assert "health_unchecked" in play.wait().failure
        assert world[0].node.raw["metadata"]["labels"] == labels
