"""Hosts whose kubelet and containerd belong to a Kubernetes distribution."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import files, systemd
from ansible_collections.baremetal.gpu.plugins.module_utils.host import boot_order, distributions, kubelet
from ansible_collections.baremetal.gpu.plugins.module_utils.host.kubelet import Kubelet
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from proc_tree import ProcTree


@pytest.fixture
def tree(tmp_path):
    return ProcTree(tmp_path)


@pytest.fixture
def units(tmp_path, monkeypatch):
    monkeypatch.setattr(systemd, "UNITS", tmp_path / "units")
    monkeypatch.setattr(systemd, "FOLDERS", [str(tmp_path / "units")])
    return tmp_path / "units"


@pytest.mark.parametrize(
    ("told", "socket"),
    [
        (None, distributions.K3S_SOCKET),
        ("unix:///var/run/crio/crio.sock", "/run/crio/crio.sock"),
        ("/run/containerd/containerd.sock", "/run/containerd/containerd.sock"),
    ],
)
def test_k3s_may_use_another_runtime_and_another_data_dir(tree, told, socket):
    tree.start(f"{tree.root}/big-disk/data/0f1e/bin/k3s (deleted)", name="k3s-agent")
    if told:
        tree.write("big-disk/agent/etc/crictl.yaml", f"runtime-endpoint: {told}\n")
    assert kubelet.observe(tree.observe(), str(tree.proc)) == Kubelet(socket)


@pytest.mark.parametrize(("arguments", "planes"), [((), ["kubelite"]), (("--start-control-plane=false",), [])])
def test_a_microk8s_worker_has_a_kubelet_and_is_no_control_plane(tree, arguments, planes):
    tree.start("/snap/microk8s/8511/kubelite", *arguments)
    found = tree.observe()
    assert (found.control_plane, kubelet.observe(found).socket) == (planes, distributions.MICROK8S.socket)


def test_rke2_takes_pods_also_while_its_kubelet_restarts(tree):
    tree.start("/usr/local/bin/rke2", "agent")
    assert tree.observe().schedulers == ["kubernetes"]


@pytest.mark.parametrize("label", ["node-role.kubernetes.io/etcd", "node.kubernetes.io/microk8s-controlplane"])
def test_other_labels_of_a_control_plane(label):
    assert Node({"metadata": {"labels": {label: "true"}}}).is_control_plane


@pytest.mark.parametrize(
    "unit", ["k3s.service", "k3s-gpu.service", "rke2-agent.service", "snap.microk8s.daemon-kubelite.service"]
)
def test_the_cdi_spec_is_made_before_the_distribution_starts(units, unit):
    assert boot_order.plan()[boot_order.CDI_REFRESH]["Before"] == ["kubelet.service", "slurmd.service"]
    files.replace_all({str(units / unit): "[Service]\n", str(units / f"{unit}.env"): ""})
    order = boot_order.plan()[boot_order.CDI_REFRESH]
    assert order["Before"] == ["kubelet.service", "slurmd.service", unit]
    files.replace(systemd.drop_in(boot_order.CDI_REFRESH), boot_order.ordered("[Unit]\n", order))
    (units / unit).unlink()
    assert boot_order.repairs() == {}, "a distribution that has been removed closes no cycle"
