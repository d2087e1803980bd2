"""A cluster that has its own Operator release and running pods. The tests run in order."""

import base64
import gzip
import json
import time

import pytest
from lab.cluster import node_name
from lab.shell import wait_for

# The essentials of a real report: installed from Rancher, with the driver and the toolkit on the hosts.
THEIR_VALUES = {
    "driver": {"enabled": False, "version": "580.126.20"},
    "toolkit": {"enabled": False},
    "cdi": {"enabled": True, "nriPluginEnabled": False},
    "mig": {"strategy": "none"},
    "migManager": {"enabled": False},
    "global": {"cattle": {"systemProjectId": "p-5hmjt"}},
}
THEIRS = ("theirs", "--namespace=nvidia")
MIG_MANAGER = "nvidia.com/gpu.deploy.mig-manager"
PICKY = "/etc/systemd/system/containerd.service.d/picky.conf"


@pytest.fixture
def one(running):
    return running.hosts["one"]


def release(cluster):
    (only,) = json.loads(cluster.helm("list", "--all-namespaces", "--output=json"))
    assert (only["name"], only["namespace"], only["status"]) == ("theirs", "nvidia", "deployed")
    return only["chart"].rpartition("-")[2], int(only["revision"])


def values(cluster):
    return json.loads(cluster.helm("get", "values", *THEIRS, "--output=json"))


def install(cluster, chart_values):
    (path := cluster.lab.folder / "values.json").write_text(json.dumps(chart_values))
    chart = str(cluster.lab.folder / "charts/gpu-operator-v26.3.3.tgz")
    cluster.helm("upgrade", "--install", *THEIRS, chart, "--create-namespace", f"--values={path}")


def is_undisturbed(cluster, pod):
    status = cluster.get("pod", pod)["status"]
    return (status["phase"], status["containerStatuses"][0]["restartCount"]) == ("Running", 0)


def test_an_operator_with_its_own_driver_stops_everything(cluster, running, ansible):
    install(cluster, {"nfd": {"enabled": False}})
    before = [host.snapshot() for host in running.hosts.values()]
    run = ansible.playbook("site.yml")
    assert (run.status, run.codes, "docs/operator.md" in run.output) == (2, {"operator_manages_driver"}, True)
    assert [host.snapshot() for host in running.hosts.values()] == before
    install(cluster, THEIR_VALUES)


def test_a_failed_restart_is_restored_under_a_running_pod(cluster, one, ansible):
    cluster.start_pod("cpu-job", "sleep inf", nodeName=node_name(one))
    cluster.wait_for_pod("cpu-job", "Running")
    one.write({PICKY: "[Service]\nExecStartPre=/bin/sh -c '! grep -r --include=*.toml nvidia /etc/containerd'\n"})
    one.sh("systemctl daemon-reload")
    assert "containerd runs again" in ansible.module(one, "containerd_runtime")["msg"]
    one.sh(f"rm {PICKY}; systemctl daemon-reload")
    wait_for("the kubelet to reach the pod", lambda: cluster.succeeds("exec", "cpu-job", "--", "true"))
    assert is_undisturbed(cluster, "cpu-job")
    cluster.kubectl("delete", "pod", "cpu-job")


def test_their_release_is_adopted_as_it_is(cluster, running, ansible):
    run = ansible.playbook("site.yml", nvidia_toolkit_trust_visible_devices=False)
    assert (run.status, run.codes) == (0, set())
    assert (release(cluster), values(cluster)) == (("v26.3.3", 2), THEIR_VALUES)


def test_pods_get_just_the_gpus_that_they_ask_for_and_keep_them_through_a_reload(cluster, one):
    cluster.start_pod("gpu-job", "sleep inf", gpus=1, nodeName=node_name(one))
    greedy = {"NVIDIA_VISIBLE_DEVICES": "all"}
    cluster.start_pod("greedy", "! ls /dev/nvidia0", env=greedy, runtimeClassName="nvidia", nodeName=node_name(one))
    cluster.wait_for_pod("gpu-job", "Running")
    cluster.wait_for_pod("greedy", "Succeeded")
    one.sh("systemctl daemon-reload")
    assert cluster.kubectl("exec", "gpu-job", "--", "nvidia-smi", "-L").count("GPU-") == 1
    assert "not permitted" not in cluster.kubectl(
        "exec", "gpu-job", "--", "sh", "-c", "head -c0 /dev/nvidiactl 2>&1; true"
    )


def test_a_failed_upgrade_is_rolled_back_and_a_limited_run_upgrades_nothing(cluster, ansible):
    limited = ansible.playbook("site.yml", "--limit=two", gpu_operator_version="26.7.0")
    assert (limited.codes, release(cluster)) == ({"change_deferred"}, ("v26.3.3", 2))
    run = ansible.playbook("site.yml", gpu_operator_registry="registry.invalid", gpu_operator_timeout=8)
    assert (run.status, run.codes, "ErrImageNeverPull" in run.output) == (2, {"helm_failed"}, True)
    assert (release(cluster)[0], values(cluster)) == ("v26.3.3", THEIR_VALUES)


def test_a_release_left_pending_is_recovered_and_an_upgrade_keeps_its_values(cluster, ansible):
    # What a killed Helm leaves: one more revision, which stays pending.
    number = release(cluster)[1]
    secret = cluster.get("secret", "--namespace=nvidia", f"sh.helm.release.v1.theirs.v{number}")
    record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    record |= {"version": number + 1, "info": record["info"] | {"status": "pending-upgrade"}}
    labels = secret["metadata"]["labels"] | {"version": str(number + 1), "status": "pending-upgrade"}
    secret["metadata"] = {"name": f"sh.helm.release.v1.theirs.v{number + 1}", "namespace": "nvidia", "labels": labels}
    secret["data"]["release"] = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
    cluster.kubectl("create", "--filename=-", stdin=json.dumps(secret))
    created = time.monotonic()
    assert "If no other run is at work" in ansible.playbook("site.yml").output

    # Someone else's broken Deployment says nothing about the release.
    cluster.kubectl("create", "deployment", "neighbour", "--namespace=nvidia", "--image=registry.invalid/none:1")
    time.sleep(max(0, 41 - (time.monotonic() - created)))
    assert ansible.playbook("site.yml", gpu_operator_version="26.7.0", gpu_operator_timeout=40).status == 0
    assert (release(cluster), values(cluster)) == (("v26.7.0", number + 1), THEIR_VALUES)
    assert is_undisturbed(cluster, "gpu-job")
    cluster.kubectl("delete", "pod", "gpu-job")
    cluster.kubectl("delete", "deployment", "neighbour", "--namespace=nvidia")


def test_a_release_under_gitops_is_only_verified(cluster, ansible):
    before = release(cluster)
    cluster.kubectl("label", "clusterpolicy", "cluster-policy", "helm.toolkit.fluxcd.io/name=theirs")
    run = ansible.playbook("site.yml", gpu_operator_version="26.3.3")
    assert (run.status, run.codes, "left to Flux" in run.output, release(cluster)) == (
        0,
        {"change_deferred"},
        True,
        before,
    )


def test_a_repaired_node_rejoins(cluster, running, ansible):
    host = running.hosts["two"]
    host.set_faults(inforom_corrupt="0000:07:00.0")
    host.reboot()
    logs = ("logs", "--namespace=nvidia", "--selector=app=nvidia-operator-validator", "--container=driver-validation")
    wait_for("the validator to give up", lambda: cluster.succeeds(*logs) and "status 14" in cluster.kubectl(*logs))
    host.set_faults()
    assert ansible.playbook("site.yml").status == 0
    assert cluster.get("node", node_name(host))["status"]["allocatable"]["nvidia.com/gpu"] == "4"


def test_the_mig_manager_is_kept_off_a_node_with_mig_of_its_own(cluster, one, ansible):
    one.set_faults(mig_enabled="")
    ansible.playbook("site.yml", "--limit=one")
    one.set_faults()
    assert cluster.get("node", node_name(one))["metadata"]["labels"][MIG_MANAGER] == "false"


def test_a_maintenance_applies_a_driver_and_a_mig_layout_and_leaves_a_true_cdi_spec(cluster, one, ansible):
    settings = {"nvidia_driver_version": "580.173.02", "gpu_operator_mig_config": "all-1g.10gb"}
    one.sh("mkdir -p /etc/cdi; cp /run/cdi/nvidia.yaml /etc/cdi/")
    run = ansible.playbook("site.yml", "--limit=one", **settings)
    assert "MIG layout all-1g.10gb is staged" in run.output
    assert "nvidia.com/mig.config" not in cluster.get("node", node_name(one))["metadata"]["labels"]

    assert ansible.playbook("rollout.yml", "--limit=one", **settings).row(one)[5] == "ready"
    node = cluster.get("node", node_name(one))
    labels = node["metadata"]["labels"]
    assert (labels["baremetal.gpu/driver-version"], labels["nvidia.com/mig.config"]) == (
        "580.173.02-1ubuntu1",
        "all-1g.10gb",
    )
    assert labels.get(MIG_MANAGER) != "false"
    assert ("unschedulable" in node["spec"], node["status"]["allocatable"]["nvidia.com/gpu"]) == (False, "2")
    assert one.sh("grep -o 'so\\.580.*' /run/cdi/nvidia.yaml | sort -u; ls /etc/cdi").split() == [
        "so.580.173.02",
        "nvidia.yaml.before-baremetal-gpu",
    ]
