"""A node on which only CUDA fails, on a real cluster. The tests share it, and follow it in order."""

import pytest
from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.shell import CHECKOUT

pytestmark = pytest.mark.slow
VALIDATOR = ("--namespace=gpu-operator", "--selector=app=nvidia-operator-validator")


@pytest.fixture(scope="module")
def fleet(lab):
    cluster = Cluster(lab)
    host = cluster.add_node("gpu-01", "t4", nouveau=False)
    variables = {"nvidia_driver_version": "580", "gpu_operator_timeout": 240, **cluster.variables()}
    cluster.kubectl("apply", f"--filename={CHECKOUT}/examples/rbac.yml")
    least = {"baremetal_gpu_kubeconfig": str(cluster.kubeconfig_for("kube-system", "baremetal-gpu"))}
    return cluster, host, Controller(lab, [host], variables, {"PATH": cluster.path}), least


def test_allocatable_gpus_do_not_make_it_ready(fleet):
    cluster, host, controller, least = fleet
    host.set_faults(cuda_fails="")
    for run in (controller.playbook("site.yml"), controller.playbook("doctor.yml", **least)):
        assert (run.status, run.codes) == (2, {"validator_stuck"})
        assert "Failed to allocate device vector A" in run.output
    assert cluster.get("node", node_name(host))["status"]["allocatable"]["nvidia.com/gpu"] == "1"


def test_once_repaired_it_is_ready_and_returns_from_a_reboot_validated(fleet):
    cluster, host, controller, least = fleet
    host.set_faults()
    run = controller.playbook("site.yml")
    assert (run.status, run.codes, run.row(host)[5]) == (0, set(), "ready")

    def started():
        (pod,) = cluster.get("pods", *VALIDATOR)["items"]
        return pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]

    before = started()
    run = controller.playbook("reboot.yml", "--limit=gpu-01", **least)
    assert (run.status, run.codes, run.row(host)[5]) == (0, set(), "rebooted")
    assert started() > before
