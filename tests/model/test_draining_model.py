"""Draining nodes that run what real clusters run, against the model in tests/model."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import MODES

from model.host import NEW
from model.work import DAEMON, JOB, SERVICE, STATEFUL, STORAGE, Work
from model.world import fleet, pool


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", [SERVICE, STORAGE])
def test_a_pod_that_returns_to_the_cordoned_node_is_evicted_once(kind, mode):
    with fleet(size=1, gpu_maintenance_mode=mode) as world:
        (host,) = world
        Work(host, kind, returns=True)
        began = world.now
        assert (world.run("reboot").findings, host.evictions) == ({}, 1)
        assert host.reboots[0] - began < 120


def test_a_budget_that_protects_the_successor_is_respected():
    with fleet(size=1, gpu_maintenance_mode="drain") as world:
        (host,) = world
        first = Work(host, SERVICE, returns=True)
        play = world.start("reboot")
        world.until(lambda: first.outcome, every=0.01)
        host.pods[-1].protected_until = until = world.now + 1000
        assert (play.wait().findings, host.evictions, host.reboots[0] > until) == ({}, 1, True)


def test_a_job_that_lands_on_the_cordoned_node_is_waited_for():
    with fleet(size=1, gpu_maintenance_mode="drain") as world:
        (host,) = world
        first = Work(host, SERVICE, returns=True)
        play = world.start("reboot")
        world.until(lambda: first.signalled, every=0.01)
        job = host.start_job(700)
        assert (play.wait().findings, job.outcome) == ({}, "finished")


def test_an_endless_pod_takes_neither_the_canarys_nor_the_one_drain_place():
    with pool(size=3, gpu_maintenance_mode="drain") as world:
        Work(world[0], STATEFUL)
        for host in list(world)[1:]:
            host.start_job(600)
        play = world.run("rollout")
        assert ([host.loaded == NEW for host in world], play.states[0]) == ([False, True, True], "busy")
        assert "gpu_maintenance_interruptible" in play.report


def test_a_node_with_an_endless_pod_gives_its_drain_place_to_a_later_request():
    with fleet(size=2, gpu_maintenance_mode="drain", gpu_maintenance_wait=0) as world:
        Work(world[0], STATEFUL)
        world.run("reboot", hosts=["gpu-000"])
        assert world[0].node.cordoned
        world.request(world[1], "drain")
        world.run("reconcile")
        assert [len(host.reboots) for host in world] == [0, 1]


def test_each_of_several_selectors_makes_pods_interruptible():
    with fleet(size=1, gpu_maintenance_interruptible=["app=prometheus", "tier in (a,b)"]) as world:
        pods = [Work(world[0], STATEFUL, labels=labels) for labels in ({"app": "prometheus"}, {"tier": "b"})]
        assert (world.run("reboot").findings, [each.outcome for each in pods]) == ({}, ["terminated"] * 2)


def busy(world, _folder):
    Work(world[0], JOB)
    world.sleep(30)


@pytest.mark.parametrize(
    ("cluster", "arrange", "variables", "named"),
    [
        (True, busy, {}, ["pod default/job-", "gpu_maintenance_interruptible"]),
        (False, busy, {}, ["train (pid", "gpu_maintenance_excused"]),
        (True, lambda world, _: world[1].node.cordon(), {}, ["gpu-001.example", "gpu_maintenance_max_unavailable"]),
        (True, lambda world, _: Work(world[0], SERVICE, protected_until=2e9), {}, ["budget", "kubectl"]),
        (True, lambda *_: None, {"gpu_maintenance_notice_period": 9000}, ["gpu_maintenance_notice_period"]),
        (True, lambda *_: None, {"gpu_maintenance_windows": ["02:00-02:01"]}, ["02:00", "gpu_maintenance_windows"]),
    ],
)
def test_a_wait_names_its_blocker_and_what_would_end_it(cluster, arrange, variables, named, tmp_path):
    with fleet(size=2, cluster=cluster, gpu_maintenance_wait=0, **variables) as world:
        arrange(world, tmp_path)
        report = world.run("reboot").report
        assert [each for each in named if each not in report] == []


def test_a_run_without_the_patch_tasks_is_told_to_pass_them(tmp_path):
    with pool(size=1) as world:
        job = Work(world[0], JOB)
        world.hook("patch", tmp_path, lambda _host: True)
        assert "change_staged" not in world.run("rollout", gpu_maintenance_wait=0).findings["gpu-000"]
        job.end("finished")
        report = world.run("reconcile", gpu_maintenance_patch_tasks="").report
        assert "Next: Run reconcile.yml with gpu_maintenance_patch_tasks" in report


@pytest.mark.parametrize("mode", ["safe", "drain"])
def test_a_reboot_that_a_late_job_inhibits_waits_for_it_and_can_be_cancelled(mode, tmp_path):
    with fleet(size=1, cluster=False, gpu_maintenance_mode=mode, gpu_maintenance_boot_timeout=60) as world:
        (host,) = world
        world.hook("power_cycle", tmp_path, lambda host: host.power_cycle())
        host.reboot = lambda: Work(host, JOB)
        assert world.run("reboot", gpu_maintenance_wait=0).findings == {"gpu-000": ["host_busy"]}
        world.run("control", baremetal_gpu_action="cancel")
        assert (host.operation, host.power_cycles) == (None, 0)


def test_a_few_draining_nodes_of_a_large_cluster_do_not_list_all_of_its_pods():
    with fleet(size=40, gpu_maintenance_wait=300) as world:
        world[0].start_job(9000)
        play = world.start("reboot", hosts=["gpu-000"])
        world.sleep(60)
        world.api.listed.clear()
        world.sleep(200)
        assert 0 < max(world.api.listed) < 10
        play.wait()


@pytest.mark.parametrize(("kind", "state"), [(DAEMON, "ready"), (SERVICE, "staged")])
def test_of_the_pods_that_have_a_gpu_open_only_the_nodes_own_let_site_go_on(kind, state):
    only_packages = {"nvidia_containerd_enabled": False, "gpu_operator_enabled": False}
    with fleet(size=1, nvidia_driver_version="570", **only_packages) as world:
        world[0].lacks_toolkit = Work(world[0], kind).watches_gpu = True
        assert world.run("site").states == [state]


def test_a_wait_names_the_hosts_own_jobs_beside_its_pods():
    with fleet(size=1, gpu_maintenance_wait=0) as world:
        Work(world[0], STATEFUL)
        world[0].other_jobs = ["shutdown inhibitor 3"]
        report = world.run("reboot").report
        assert ("pod default/statefulset" in report, "shutdown inhibitor 3" in report) == (True, True)


def test_someone_elses_cordon_is_shown_on_its_nodes_row_and_named_by_those_it_holds_up():
    with fleet(size=2) as world:
        world[1].node.cordon()
        waiting, cordoned = world.run("reboot").shared["baremetal_gpu_summary"]["hosts"]
        (note,) = waiting["findings"]
        assert ("is (cordoned" in note["evidence"], "--limit gpu-001 " in note["remedy"]) == (True, True)
        assert "kubectl uncordon gpu-001.example" in cordoned["next_step"]
