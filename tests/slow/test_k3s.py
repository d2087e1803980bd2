"""A k3s-like node, with a real kubelet and containerd, from bare through the Operator and a rollout to bare again."""

import json

import pytest
from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.jobs import Job
from lab.watching import leftovers, rebooting

GENERATED = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
AGENT = "systemctl show --property=MainPID k3s-agent"


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture(scope="module")
def host(cluster):
    return cluster.add_node("edge", "t4", nouveau=False, distribution="k3s")


@pytest.fixture(scope="module")
def ansible(lab, cluster, host):
    variables = {"nvidia_driver_version": "570", "gpu_operator_timeout": 240, **cluster.variables()}
    return Controller(lab, [host], variables, {"PATH": cluster.path})


def test_the_first_run_restarts_k3s_under_a_pod_and_the_operator_serves(cluster, host, ansible):
    service = Job("service", host).as_pod(cluster)
    host.regroup_containers()
    with rebooting([host]):
        run = ansible.playbook("site.yml")
    assert (run.status, run.codes, service.record()) == (0, set(), ["started"])
    assert "Runtime k3s with containerd" in run.output
    assert cluster.get("node", node_name(host))["status"]["allocatable"]["nvidia.com/gpu"] == "1"
    assert "k3s-agent.service" in host.sh("systemctl show --property=Before nvidia-cdi-refresh")
    cluster.kubectl("delete", "pod", "service", "--now")
    assert ansible.playbook("site.yml").changes == 0


def test_a_release_that_a_helmchart_installed_is_left_to_it(cluster, ansible):
    group, release = "helm.cattle.io", ("secrets", "--namespace=gpu-operator", "--selector=owner=helm")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "HelmChart", "plural": "helmcharts"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    cluster.create({**kind, "metadata": {"name": f"helmcharts.{group}"}, "spec": definition})
    cluster.kubectl("wait", "--for=condition=Established", "crd", f"helmcharts.{group}")
    metadata = {"name": "gpu-operator", "namespace": "kube-system"}
    spec = {"chart": "gpu-operator", "targetNamespace": "gpu-operator"}
    cluster.create({"apiVersion": f"{group}/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec})
    cluster.kubectl("label", *release, "baremetal.gpu/managed-")
    run = ansible.playbook("site.yml", "--tags=gpu_operator", gpu_operator_time_slicing_replicas=4)
    cluster.kubectl("label", *release, "baremetal.gpu/managed=true")
    cluster.kubectl("delete", "crd", f"helmcharts.{group}")
    assert (run.status, run.changes, "left to HelmChart kube-system/gpu-operator" in run.output) == (0, 0, True)


def test_a_restart_under_a_gpu_pod_waits_for_the_rollout(cluster, host, ansible):
    job, agent = Job("train", host).as_pod(cluster, gpus=1), host.sh(AGENT)
    ansible.variables |= {"nvidia_driver_version": "580", "gpu_runtime_set_as_default": True}
    run = ansible.playbook("site.yml")
    assert (run.status, "The restart of k3s is staged" in run.output, host.sh(AGENT)) == (0, True, agent)
    job.let_end()
    with rebooting([host], edge=1):
        assert ansible.playbook("rollout.yml").status == 0
    assert (job.record(), host.loaded_driver()[:3], leftovers(cluster)) == (["started", "finished"], "580", [])
    assert 'default_runtime_name = "nvidia"' in host.sh(f"cat {GENERATED}")
    assert ansible.playbook("doctor.yml").codes == {"nvidia_is_default_runtime"}


def test_uninstalling_leaves_k3s_running_without_the_handler(cluster, host, ansible):
    assert ansible.playbook("uninstall.yml").status == 0
    assert ("nvidia" in host.sh(f"cat {GENERATED}"), host.sh("systemctl is-active k3s-agent")) == (False, "active")
    assert host.sh("find /etc/rancher /var/lib -maxdepth 3 -name '*baremetal-gpu*'") == ""
    assert json.loads(cluster.helm("list", "--all-namespaces", "--output=json")) == []
