"""A pool of four nodes through its life, declared by a manifest. The tests run in order."""

import json
from dataclasses import replace

import pytest
from lab import demo
from lab.cluster import node_name
from lab.jobs import Job
from lab.shell import wait_for
from lab.watching import cordoned, cordons, rebooting

MANIFEST = """\
apiVersion: compute.coreweave.com/v1alpha1
kind: NodePool
metadata: {{name: train}}
spec:
  instanceType: gd-1xt4
  gpu: {{version: "{}"}}
"""
OLD, NEW, MINOR = "570.172.08", "580.173.02", "580.190.01"


@pytest.fixture(scope="module")
def hosts(running):
    return list(running.hosts.values())


@pytest.fixture(scope="module", autouse=True)
def declare(lab, ansible, least):
    path = lab.folder / "pool.yml"
    for each in (ansible, least):
        del each.variables["nvidia_driver_version"]
        each.variables |= {"gpu_node_pool_name": "train", "gpu_node_pool_manifests": str(path)}
    return lambda version: path.write_text(MANIFEST.format(version))


def status(cluster):
    return cluster.get("nodepool", "train")["status"]


def condition(cluster, name):
    return next(each for each in status(cluster)["conditions"] if each["type"] == name)


def labels(cluster, name):
    return {each["metadata"]["labels"].get(f"baremetal.gpu/{name}") for each in cluster.get("nodes")["items"]}


def test_an_impossible_version_is_shown_on_the_pool_and_changes_no_host(cluster, hosts, ansible, declare):
    declare("999")
    before = [host.snapshot() for host in hosts]
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes, [host.snapshot() for host in hosts]) == (2, {"version_unknown"}, before)
    validated = condition(cluster, "Validated")
    assert (validated["status"], validated["reason"]) == ("False", "VersionUnknown")
    assert "Branches on offer for these GPUs: 570, 580" in validated["message"]


def test_a_pool_comes_up_and_an_edit_of_its_object_is_put_back(cluster, ansible, least, declare):
    declare("570")
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes) == (0, {"pool_field_ignored"})
    assert cluster.kubectl("get", "nodepool", "--no-headers").split()[:6] == ["train", OLD, "4", "4", "True", "False"]
    assert (labels(cluster, "pool"), labels(cluster, "driver-branch")) == ({"train"}, {"570"})

    cluster.kubectl("patch", "nodepool", "train", "--type=merge", '--patch={"spec": {"gpu": {"version": "595"}}}')
    cluster.kubectl("label", "nodes", "--all", "--overwrite", "baremetal.gpu/driver-version=lie")
    assert least.playbook("reconcile.yml").codes == {"pool_edited"}
    assert cluster.get("nodepool", "train")["spec"]["gpu"]["version"] == "570"
    assert labels(cluster, "driver-version") == {f"{OLD}-0ubuntu1"}


def test_from_570_to_580_under_jobs_through_a_killed_run(cluster, hosts, least, declare, tmp_path):
    one, two, three, four = hosts
    jobs = [Job("long", one).as_pod(cluster, gpus=1), Job("short", two).as_pod(cluster, gpus=1)]
    cluster.start_pod("picky", "true", nodeSelector={demo.VERSION_LABEL: f"{OLD}-0ubuntu1", "nowhere": "true"})
    declare("580")
    least = replace(least, variables={**least.variables, "gpu_maintenance_max_unavailable": "70%"})

    before = [host.snapshot() for host in hosts], status(cluster)
    run = least.playbook("plan.yml", gpu_health_report_dir=str(tmp_path))
    assert (run.status, run.changes, ([host.snapshot() for host in hosts], status(cluster))) == (0, 0, before)
    (plan,) = json.loads((tmp_path / "gpu-plan.json").read_text())["pools"]
    assert [(each["host"], bool(each["blocked_by"])) for each in plan["reboots"]] == [
        ("four", False),
        ("three", False),
        ("one", True),
        ("two", True),
    ]
    assert (plan["max_unavailable"], plan["stranded"]) == (2, [f"Pod default/picky ({OLD}-0ubuntu1)"])
    assert "pod default/long" in (tmp_path / "gpu-plan.html").read_text()

    cluster.kubectl("cordon", node_name(four))
    least.playbook("plan.yml", "--limit=three", gpu_health_report_dir=str(tmp_path), gpu_maintenance_max_unavailable=1)
    cluster.kubectl("uncordon", node_name(four))
    (plan,) = json.loads((tmp_path / "gpu-plan.json").read_text())["pools"]
    assert [each["blocked_by"] for each in plan["reboots"]] == [["no free slot, with four out"]]

    with rebooting(hosts, one=1, two=1, three=1, four=1), cordons(cluster) as seen:
        with least.start("rollout.yml", gpu_maintenance_takeover_after=10) as run:
            run.wait_for("waiting for its change to be made", 240)
            jobs[1].let_end()
        run = least.playbook("reconcile.yml")
        assert (run.status, [run.row(host)[5] for host in hosts]) == (0, ["busy", "rebooted", "rebooted", "rebooted"])
        assert condition(cluster, "NodeReconfigurationRequired")["message"].startswith("1 of 4 nodes")

        assert least.playbook("control.yml", baremetal_gpu_action="pause").status == 0
        jobs[0].let_end()
        cluster.wait_for_pod("long", "Succeeded")
        assert (least.playbook("reconcile.yml").codes, one.loaded_driver()) == ({"rollout_stopped"}, OLD)
        assert least.playbook("control.yml", baremetal_gpu_action="resume").status == 0
        assert least.playbook("reconcile.yml").codes == set()
    assert [job.record() for job in jobs] == [["started", "finished"]] * 2
    assert (len(seen[1]), seen[1] & seen[2], max(map(len, seen))) == (1, set(), 2), "a canary, then two at a time"
    assert (status(cluster)["rollout"]["state"], [host.loaded_driver() for host in hosts]) == ("finished", [NEW] * 4)
    assert condition(cluster, "NodeReconfigurationRequired")["reason"] == "AllNodesUpToDate"
    assert f"Driver Version: {NEW}" in demo.run_gpu_pod(cluster, f"{NEW}-1ubuntu1")
    assert (three.boots(), four.boots()) == (2, 2)


def test_a_minor_release_is_pending_and_a_bad_one_stops_at_the_canary(lab, cluster, hosts, ansible, least):
    lab.change_mirror("release", "ubuntu2404", f"{MINOR}-1ubuntu1")
    with rebooting(hosts):
        assert least.playbook("rollout.yml").codes == {"pool_pending", "pool_field_ignored"}
    assert status(cluster)["pendingNodeConfiguration"]["driverVersion"] == MINOR

    for host in hosts:
        host.set_faults(module_rejected=MINOR)
    with rebooting(hosts, four=2):
        run = least.playbook("rollout.yml", gpu_node_pool_promote=True, gpu_maintenance_max_unavailable="100%")
    assert (run.status, [run.row(host)[5] for host in hosts]) == (2, ["waiting"] * 3 + ["restored"])
    assert (cordoned(cluster), labels(cluster, "driver-version")) == (set(), {f"{NEW}-1ubuntu1"})
    assert "module_rejected" in status(cluster)["nodeConfigurationRevisions"][-1]["bad"]
    described = cluster.kubectl("describe", "nodepool", "train")
    assert all(word in described for word in ("RevisionMarkedBad", "RolloutStopped", "ConfigurationPending"))
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes, run.row(hosts[0])[2]) == (0, {"pool_held", "pool_field_ignored"}, NEW)


def test_a_rollback_after_the_repository_has_dropped_the_build_outranks_the_manifest(
    lab, cluster, hosts, ansible, least
):
    lab.change_mirror("withdraw", "ubuntu2404", OLD)
    with rebooting(hosts, one=1, two=1, three=1, four=1):
        run = least.playbook("rollback.yml", gpu_node_pool_revision=1, gpu_maintenance_max_unavailable="100%")
    assert (run.status, labels(cluster, "driver-version")) == (0, {f"{OLD}-0ubuntu1"})
    run = ansible.playbook("site.yml")
    assert (run.changes, run.codes, run.row(hosts[0])[2]) == (0, {"pool_held", "pool_field_ignored"}, OLD)


def test_parking_retiring_a_dead_host_and_deleting_the_pool(cluster, hosts, least):
    one, _two, _three, four = hosts
    run = least.playbook("control.yml", "--limit=one", baremetal_gpu_action="park", gpu_maintenance_reason="Fan 3")
    assert (run.row(one)[5], cordoned(cluster)) == ("parked", {node_name(one)})
    assert (least.playbook("reconcile.yml").codes, cordoned(cluster)) == ({"parked_by_user"}, {node_name(one)})
    assert least.playbook("control.yml", "--limit=one", baremetal_gpu_action="release").codes == set()
    assert cordoned(cluster) == set()

    four.cut_power()
    least.playbook("control.yml", "--limit=four", baremetal_gpu_action="retire")
    assert "baremetal.gpu/pool" not in cluster.kubectl("get", "node", node_name(four), "--output=yaml")
    rest = replace(least, hosts=hosts[:3])
    assert rest.playbook("control.yml", baremetal_gpu_action="delete_pool").codes == {"invalid_setting"}
    assert rest.playbook("control.yml", "--limit=all", baremetal_gpu_action="delete_pool").status == 0
    wait_for("the pool to go", lambda: not cluster.get("nodepools")["items"])
    assert (labels(cluster, "pool"), one.loaded_driver()) == ({None}, OLD)
