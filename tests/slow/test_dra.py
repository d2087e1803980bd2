"""Both kinds of DRA driver on a real kubelet, with real slices and claims."""

import pytest
from lab import dra
from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.lab import running
from lab.shell import LAB, wait_for
from lab.watching import cordoned, rebooting

EXAMPLES = LAB.parent.parent / "examples"
DEPLOY = "nvidia.com/gpu.deploy."


@pytest.fixture
def node():
    with running() as lab:
        cluster = Cluster(lab)
        host = cluster.add_node("gpu-01", "t4", nouveau=False)
        variables = {"nvidia_driver_version": "580", "gpu_operator_timeout": 180, **cluster.variables()}
        yield cluster, host, Controller(lab, [host], variables, {"PATH": cluster.path})


def test_a_reboot_waits_for_a_claim_and_returns_on_the_slices_of_a_separate_driver(node):
    cluster, host, ansible = node
    dra.start_driver(cluster, [host])
    run = ansible.playbook("site.yml", gpu_operator_enabled=False)
    assert run.status == 0, run
    dra.start_pod(cluster, "job", "nvidia-smi -L && sleep inf", template=True)
    dra.start_pod(cluster, "monitor", "sleep inf", admin_access=True)
    for name in ("job", "monitor"):
        cluster.wait_for_pod(name, "Running")
    cluster.kubectl("apply", f"--filename={EXAMPLES}/rbac.yml")
    least = {"baremetal_gpu_kubeconfig": str(cluster.kubeconfig_for("kube-system", "baremetal-gpu"))}
    least |= {"gpu_operator_enabled": False}

    with rebooting([host]):
        run = ansible.playbook("reboot.yml", gpu_maintenance_wait=0, **least)
    assert {"host_busy", "claims_unreadable"} <= run.codes, run
    assert "dra_not_checked" in ansible.playbook("doctor.yml", **least).codes

    cluster.kubectl("apply", f"--filename={EXAMPLES}/rbac-dra.yml")
    with rebooting([host], **{host.name: 1}), ansible.start("reboot.yml", **least) as waiting:
        waiting.wait_for("waiting for pod default/job")
        assert "default/monitor" not in waiting.output
        cluster.kubectl("delete", "pod", "job")
        run = waiting.finish()
    assert (run.status, cordoned(cluster), len(dra.devices(cluster, host))) == (0, set(), 1), run


def test_a_gpu_cluster_is_installed_kept_off_a_sick_node_and_removed(node):
    cluster, host, ansible = node

    def switches():
        labels = cluster.get("node", node_name(host))["metadata"]["labels"]
        return {labels.get(DEPLOY + each) for each in ("dra-driver", "dra-validator", "dcgm-exporter-dra")}

    run = ansible.playbook("site.yml", gpu_operator_dra=True)
    assert (run.status, run.codes - {"operator_unsupported"}, switches()) == (0, set(), {"true"}), run
    assert "dra_switch_refused" in ansible.playbook("site.yml", gpu_operator_dra=False).output

    host.set_faults(inforom_corrupt="")
    assert (ansible.playbook("site.yml").status != 0, switches()) == (True, {"false"})
    assert not cluster.get("resourceclaims", "--all-namespaces")["items"]
    host.set_faults()
    assert (ansible.playbook("site.yml").status, switches()) == (0, {"true"})

    address = dra.devices(cluster, host)[0]["attributes"]["resource.kubernetes.io/pciBusID"]["string"]
    host.log_to_kernel(f"NVRM: Xid (PCI:{address[:-2]}): 119, pid=1, Timeout waiting for RPC from GSP!")
    wait_for("the taint", lambda: "taints" in dra.devices(cluster, host)[0])
    assert "gpus_not_allocatable" in (run := ansible.playbook("doctor.yml")).output, run
    run = ansible.playbook("uninstall.yml")
    assert (run.status, switches(), cluster.get("pods", "--namespace=gpu-operator")["items"]) == (0, {None}, []), run
