"""Verification against the model in tests/model, whose referee checks the promises throughout each test."""

import json
import os

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import ROUND, VARIABLE
from prometheus_client.parser import text_string_to_metric_families

from model.chaos import Chaos
from model.host import NEW, OLD
from model.work import DAEMON, SERVICE, Work
from model.world import fleet, pool

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "1")))
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])


def levels(host):
    return [each.level for each in host.gpus.requests]


def failures(play):
    return list(play.shared["baremetal_gpu_summary"]["failures"])


def metric(path, name):
    (family,) = (each for each in text_string_to_metric_families(path.read_text()) if each.name.endswith(name))
    return [each.value for each in family.samples]


def condemn(world):
    world.run("verify", gpu_verify_level="quick")
    world[0].gpus.wrong_on = {OLD}
    assert world.run("verify", gpu_verify_level="quick").states == ["parked"]


@with_and_without_cluster
def test_nodes_are_tested_once_idle_with_no_reboot_and_no_eviction(cluster):
    with fleet(cluster=cluster) as world:
        job, service = world[0].start_job(150), cluster and Work(world[1], SERVICE)
        play = world.run("verify")
        assert (play.states, play.findings, job.outcome) == (["passed"] * 3, {}, "finished")
        assert [(levels(host), host.reboots) for host in world] == [(["standard"], [])] * 3
        assert not service or not service.signalled
        assert world.run("reconcile").rounds == 0
        world.referee.assert_at_rest()


def test_a_closed_window_leaves_the_request_to_reconcile_and_check_mode_asks_for_nothing():
    with fleet(size=1) as world:
        play = world.run("verify", check_mode=True)
        assert (play.states, set(world[0].calls)) == (["would verify"], {"host_survey"})
        play = world.run("verify", gpu_maintenance_windows=["Sun 01:00-02:00"], gpu_maintenance_wait=0)
        assert (play.states, levels(world[0])) == (["waiting"], [])
        assert world[0].record.get("agenda").requests == [], "an earlier release would reboot for one"
        assert "GPU test passed (standard): gpu-000." in world.run("reconcile").report
        world.referee.assert_at_rest()


def test_verify_leaves_a_reboot_request_alone():
    with fleet(size=1) as world:
        world.request(world[0])
        assert (world.run("verify").states, world[0].reboots) == (["passed"], [])
        assert world.run("reconcile").states == ["rebooted"]


def test_a_slow_gpu_is_named_and_parked_and_a_host_without_cuda_returns(tmp_path):
    with fleet(gpu_maintenance_max_unavailable=3, gpu_health_report_dir=str(tmp_path)) as world:
        world.referee.limit, world[1].gpus.count, world[1].gpus.links, world[2].gpus.has_cuda = 3, 8, {5: 12}, False
        play = world.run("verify")
        assert (play.states, failures(play)) == (["passed", "parked", "unverified"], ["gpu-001"])
        assert "GPU 5 copies from the host at 12 GB/s; its seven siblings did 51" in play.report
        world.referee.assert_at_rest(parked=[world[1]])
        assert json.loads((tmp_path / "gpu-verify.json").read_text())["counts"] == {
            "passed": 1,
            "failed": 1,
            "unverified": 1,
        }
        families = {
            each.name: each.samples
            for each in text_string_to_metric_families((tmp_path / "gpu-verify.prom").read_text())
        }
        slowest = min(families["baremetal_gpu_verify_copy_bytes_per_second"], key=lambda each: each.value)
        assert (slowest.labels["host"], slowest.labels["gpu"], slowest.value) == ("gpu-001", "0000:05:00.0", 12e9)
        world.run("doctor")
        for page in ("gpu-verify.html", "gpu-health.html"):
            assert "<td>gpu_slow</td><td>12</td>" in (tmp_path / page).read_text()


def test_every_report_blames_only_the_gpu_that_failed_while_its_node_is_parked(tmp_path):
    with fleet(size=1, cluster=False, gpu_health_report_dir=str(tmp_path)) as world:
        world[0].gpus.count, world[0].gpus.links = 3, {1: 12}
        world.run("verify")
        page, devices = (
            (tmp_path / "gpu-verify.html").read_text(),
            world[0].record.get("agenda").verdict.measurement.devices,
        )
        for each, state in zip(devices, ["healthy", "sick", "healthy"], strict=True):
            assert (
                f"<td>{each.pci_address}</td><td>{state}</td><td>{each.name}</td><td>-</td><td>{each.uuid}</td>" in page
            )
        assert metric(tmp_path / "gpu-verify.prom", "device_failed") == [0, 1, 0]

        assert failures(world.run("doctor")) == ["gpu-000"]
        (host,) = json.loads((tmp_path / "gpu-health.json").read_text())["hosts"]
        assert [(each["code"], each["gpu"]) for each in host["findings"]] == [("gpu_slow", devices[1].pci_address)]
        assert metric(tmp_path / "gpu-health.prom", "host_healthy") == [0]
        assert metric(tmp_path / "gpu-health.prom", "device_healthy").count(0) == 1

        world[0].gpus.has_cuda = False
        world.run("verify")
        assert world.run("doctor").shared["baremetal_gpu_summary"]["failures"] == {"gpu-000": "node_parked"}
        world[0].gpus.has_cuda, world[0].gpus.links = True, {}
        world.run("verify")
        assert failures(world.run("doctor")) == []


def test_site_and_the_health_role_alone_fail_a_condemned_host_once_and_advise_a_test():
    with fleet(size=1, cluster=False, nvidia_driver_version="570", nvidia_containerd_enabled=False) as world:
        world.run("site")
        condemn(world)
        play = world.run("site")
        assert (play.findings, "then run verify.yml" in play.report) == ({"gpu-000": ["node_parked"]}, True)
        play.play.path = "own"
        task = {"name": "gate", "baremetal.gpu.health_gate": {"task": "enforce"}, "register": VARIABLE}
        play.process = world.spawn(lambda: play.run_once(task, "gpu-000"))
        assert play.wait().failure.count("node_parked") == 1
        assert "then run verify.yml" in play.failure


def test_a_waiting_test_does_not_talk_of_a_reboot():
    with fleet(size=1, gpu_maintenance_wait=0) as world:
        world[0].start_job(10_000)
        for playbook in ("verify", "reconcile"):
            play = world.run(playbook)
            assert play.findings == {"gpu-000": ["host_busy"]}
            assert "reboot" not in play.report + play.shared[ROUND]["memory"]["progress"]


def test_the_pool_gives_a_bounded_number_of_references_that_show_a_lone_gpu_to_be_slow():
    with fleet(size=7, cluster=False) as world:
        for host in world:
            host.gpus.count = 1
        world[6].gpus.speed_on = {OLD: 0.5}
        assert world.run("verify", gpu_verify_level="quick").states == ["passed"] * 6 + ["parked"]
        assert [len(host.gpus.requests[0].references) for host in world] == [0, 1, 2, 3, 4, 5, 5]


@pytest.mark.parametrize("cure", ["verify", "reboot", "release", "own reboot"])
def test_a_node_that_failed_stays_parked_until_it_is_tested_again_on_purpose(cure):
    with fleet(size=1) as world:
        (host,) = world
        condemn(world)
        host.gpus.wrong_on = set()
        assert (world.run("reconcile").states, len(host.gpus.requests)) == (["parked"], 2)
        if cure == "own reboot":
            host.cut_power()
            world.sleep(400)
        world.run({"release": "control", "own reboot": "reconcile"}.get(cure, cure), baremetal_gpu_action="release")
        assert len(host.gpus.requests) == 3
        world.referee.assert_at_rest()


def test_a_test_that_cannot_run_does_not_return_a_node_that_failed():
    with fleet(size=1) as world:
        condemn(world)
        world[0].gpus.has_cuda = False
        assert [world.run(each).states for each in ("verify", "reboot", "reconcile")] == [["parked"]] * 3
        world.referee.assert_at_rest(parked=[world[0]])


def test_a_node_that_was_sick_before_its_test_returns_once_it_is_fit():
    with fleet(size=1) as world:
        world[0].faults = ["gpu_missing"]
        assert (world.run("verify").states, levels(world[0])) == (["parked"], [])
        world[0].faults = []
        world.run("reconcile")
        assert (levels(world[0]), world[0].reboots) == (["quick"], [])
        world.referee.assert_at_rest()


@pytest.mark.parametrize("then", ["reconcile", "control"])
def test_a_burn_in_outlives_its_run_and_is_finished_or_cancelled(then):
    with fleet(size=1) as world:
        (host,) = world
        play = world.start("verify", gpu_verify_level="burn-in", gpu_verify_duration=1200)
        world.until(lambda: host.gpus.is_running)
        play.kill()
        world.sleep(200)
        began, play = world.now, world.run(then, baremetal_gpu_action="cancel")
        assert (levels(host), failures(play), play.rounds < 80) == (["burn-in"], [], True)
        assert (host.record.get("agenda").verdict.status, world.now - began > 900) == (
            ("passed", True) if then == "reconcile" else ("unverified", False)
        )
        world.referee.assert_at_rest()


def test_a_probe_that_brings_the_host_down_is_tried_twice():
    with fleet(size=1) as world:
        world[0].gpus.crashes_host = True
        play = world.run("verify")
        assert (play.findings, world[0].power_cuts) == ({"gpu-000": ["node_parked", "host_crashed_in_probe"]}, 2)


@pytest.mark.parametrize("leaves", [True, False])
def test_dcgm_waits_for_the_operators_engine_to_go_and_puts_it_back(leaves):
    label = "nvidia.com/gpu.deploy.dcgm-exporter"
    with fleet(size=1) as world:
        (host,) = world
        host.node.raw["metadata"]["labels"][label] = "true"
        exporter = Work(host, DAEMON)
        exporter.raw["spec"]["nodeSelector"] = {label: "true"}
        play = world.start("verify", gpu_verify_tools="dcgm")
        world.until(lambda: host.node.raw["metadata"]["labels"][label] == "false")
        world.sleep(60)
        assert levels(host) == []
        if leaves:
            exporter.end("deleted")
        assert play.wait().states == ["passed" if leaves else "unverified"]
        assert host.node.raw["metadata"]["labels"][label] == "true"
        world.referee.assert_at_rest()


def test_a_reboot_ends_with_a_quick_test_that_changes_nothing_for_a_host_without_cuda():
    with fleet() as world:
        world[1].gpus.has_cuda, world[2].gpus.links = False, {0: 12}
        play = world.run("reboot")
        assert (play.states, play.findings, failures(play)) == (["rebooted"] * 3, {"gpu-002": ["gpu_slow"]}, [])
        assert "GPU test unverified (quick): gpu-001.\n  cuda_library_missing" in play.report
        world.run("reboot", gpu_verify_after_maintenance="none")
        assert [levels(host) for host in world] == [["quick"]] * 3
        world.referee.assert_at_rest()


@pytest.mark.parametrize("is_waived", [False, True])
def test_a_reboot_parks_a_node_only_for_a_wrong_answer_that_is_proven(is_waived):
    waivers = [{"code": "cuda_wrong_answer", "reason": "known"}] * is_waived
    with fleet(size=1, gpu_health_waivers=waivers) as world:
        states = []
        for wrong_on in ({OLD}, set(), {OLD}):
            world[0].gpus.wrong_on = wrong_on
            states += world.run("reboot").states
        assert states == ["rebooted", "rebooted", "rebooted" if is_waived else "parked"]


@with_and_without_cluster
@pytest.mark.parametrize("fault", ["wrong", "slow"])
def test_a_driver_that_is_wrong_or_too_slow_stops_at_the_canary(fault, cluster):
    with pool(size=2, cluster=cluster, limit=2, gpu_node_pool_tolerated_loss="10%") as world:
        for host in world:
            host.gpus.wrong_on, host.gpus.speed_on = {NEW} if fault == "wrong" else set(), {NEW: 0.7}
        play = world.run("rollout")
        assert (play.states, [host.loaded for host in world]) == (["restored", "waiting"], [OLD] * 2)
        assert [len(host.gpus.requests) for host in world] == [3, 0]
        assert ("-30.0%" if fault == "slow" else "50000   wrong") in play.report
        assert (world.pool.rollout.state, bool(world.pool.revisions[-1].bad)) == ("stopped", True)
        world.referee.assert_at_rest()


def test_without_a_tolerance_a_loss_is_reported_and_only_the_canary_is_measured_before():
    with pool(size=2) as world:
        for host in world:
            host.gpus.speed_on = {NEW: 0.9}
        play = world.run("rollout")
        assert (play.states, play.findings) == (["ready"] * 2, {"gpu-000": ["gpu_slower_after_change"] * 2})
        assert ("-10.0%" in play.report, [len(host.gpus.requests) for host in world]) == (True, [2, 1])


def test_a_rollback_is_not_refused_for_being_slower():
    with pool(size=1, gpu_node_pool_tolerated_loss=10) as world:
        world[0].gpus.speed_on = {OLD: 0.7}
        assert [world.run(each).states for each in ("rollout", "rollback")] == [["ready"]] * 2
        assert world[0].loaded == OLD


def test_a_canary_that_was_wrong_before_does_not_condemn_the_driver():
    with pool(size=1) as world:
        world.run("verify", gpu_verify_level="quick")
        world[0].gpus.wrong_on = {OLD, NEW}
        assert (world.run("rollout").states, world.pool.revisions[-1].bad) == (["parked"], "")


@pytest.mark.parametrize("seed", SEEDS)
@with_and_without_cluster
@pytest.mark.parametrize("mode", ["safe", "drain"])
def test_every_node_is_tested_whatever_goes_wrong(mode, cluster, seed):
    with fleet(seed, 3, cluster, gpu_maintenance_mode=mode) as world:
        chaos = Chaos(world, 700)
        chaos.jobs()
        chaos.outages(400)
        chaos.stalls(0.01)
        chaos.runs(60, lambda: world.start(world.random.choice(["verify", "reconcile"])), overlapping=cluster)
        chaos.wait()
        world.reconcile_on_schedule()
        assert world.run("verify").states == ["passed"] * 3
        assert [host.reboots for host in world] == [[]] * 3
        world.referee.assert_at_rest()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("level", ["quick", "standard"])
def test_a_slow_driver_never_reaches_a_second_node_whatever_goes_wrong(level, seed):
    with pool(seed, 3, limit=2, gpu_node_pool_tolerated_loss=10, gpu_verify_after_maintenance=level) as world:
        for host in world:
            host.gpus.speed_on = {NEW: 0.7}
        chaos = Chaos(world, 900)
        chaos.jobs()
        chaos.outages(400)
        chaos.stalls(0.01)
        chaos.runs(60, lambda: world.start(world.random.choice(["rollout", "reconcile"])), overlapping=True)
        chaos.wait()
        world.reconcile_on_schedule()
        world.run("rollout")
        world.reconcile_on_schedule()
        world.referee.assert_at_rest()
        assert ({host.loaded for host in world}, len(world.referee.changes)) == ({OLD}, 1)
