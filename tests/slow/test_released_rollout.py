"""A rollout that the released collection left half done is finished, and rolled back, by the present one."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from lab import demo
from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.jobs import Job
from lab.shell import CHECKOUT, run
from lab.watching import cordoned, cordons, leftovers

RELEASED = "3ae6792cfcf0b8018a4061a6ff091ebc59718ec3"
GALAXY = Path(sys.executable).parent / "ansible-galaxy"
OLD, NEW = "570.172.08", "580.173.02"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Return a folder with that commit's `source`, and with the collection `installed` from it."""
    if not shutil.which("git") or run("git", "-C", CHECKOUT, "cat-file", "-e", RELEASED, check=False).returncode:
        pytest.skip(f"this checkout has no git history that reaches {RELEASED[:7]}")
    folder = tmp_path_factory.mktemp("released")
    run("git", "-C", CHECKOUT, "archive", "--prefix=source/", f"--output={folder}/source.tar", RELEASED)
    run("tar", "--extract", f"--file={folder}/source.tar", f"--directory={folder}")
    run(GALAXY, "collection", "build", f"--output-path={folder}", folder / "source")
    run(GALAXY, "collection", "install", *folder.glob("*.tar.gz"), env=only_collections_in(folder))
    return folder


def only_collections_in(folder):
    return {"ANSIBLE_COLLECTIONS_PATH": str(folder / "installed"), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}


def versions(cluster, hosts):
    """Return what each host has loaded, and what its Node's label says."""
    labels = [cluster.get("node", node_name(host))["metadata"]["labels"][demo.VERSION_LABEL] for host in hosts]
    return {host.loaded_driver() for host in hosts} | {label.partition("-")[0] for label in labels}


def test_the_present_code_finishes_it_and_rolls_back_with_the_released_account(released, request):
    lab = request.getfixturevalue("lab")  # Only now, so that a skip starts no lab.
    cluster = Cluster(lab)
    hosts = done, midway, queued = [cluster.add_node(f"gpu-0{number}", "t4", nouveau=False) for number in (1, 2, 3)]
    few_operands = {"gpu_operator_dcgm_exporter": False, "gpu_operator_values": {"gfd": {"enabled": False}}}
    variables = {"nvidia_driver_version": "570", "gpu_operator_timeout": 180, **few_operands, **cluster.variables()}
    present = Controller(lab, hosts, variables, {"PATH": cluster.path, "ANSIBLE_PIPELINING": "true"})
    old = replace(present, folder=released, environment=present.environment | only_collections_in(released))
    assert old.playbook("baremetal.gpu.site").status == 0

    cluster.kubectl("apply", f"--filename={released}/source/examples/rbac.yml")
    variables |= {  # Both controllers have these.
        "baremetal_gpu_kubeconfig": str(cluster.kubeconfig_for("kube-system", "baremetal-gpu")),
        "nvidia_driver_version": "580",
        "gpu_maintenance_takeover_after": 10,
    }
    jobs = [Job(f"on-{host.name}", host).as_pod(cluster, gpus=1) for host in (midway, queued)]
    with old.start("baremetal.gpu.rollout") as killed:
        killed.wait_until("the canary's reboot", lambda: done.boots() == 2)
        jobs[0].let_end()
        killed.wait_until("the next node's change", lambda: any(NEW in each for each in midway.packages().values()))
    assert (cordoned(cluster), done.loaded_driver(), queued.loaded_driver()) == ({node_name(midway)}, NEW, OLD)
    assert len(leftovers(cluster)) == 2, "its slot and its cordon"

    with cordons(cluster) as seen:
        first = present.playbook("reconcile.yml")
        assert (first.status, first.row(queued)[5], midway.loaded_driver()) == (0, "busy", NEW)
        assert (leftovers(cluster), jobs[1].record()) == ([], ["started"])
        jobs[1].let_end()
        assert present.playbook("rollout.yml").status == 0
    assert (versions(cluster, hosts), [host.boots() for host in hosts], max(map(len, seen))) == ({NEW}, [2] * 3, 1)
    assert [job.record() for job in jobs] == [["started", "finished"]] * 2
    status = cluster.get("nodepool", "default")["status"]
    assert (status["rollout"]["state"], len(status["nodeConfigurationRevisions"])) == ("finished", 2)

    lab.change_mirror("withdraw", "ubuntu2404", OLD)  # So it takes the packages that the released code kept.
    assert present.playbook("rollback.yml", gpu_maintenance_max_unavailable="100%").status == 0
    assert (versions(cluster, hosts), [host.boots() for host in hosts]) == ({OLD}, [3] * 3)
    assert (leftovers(cluster), cordoned(cluster)) == ([], set())
    assert f"Driver Version: {OLD}" in demo.run_gpu_pod(cluster, f"{OLD}-0ubuntu1")
