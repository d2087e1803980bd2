"""The main job, from hosts with no NVIDIA software to a pod that has its GPU; then a rollout, and its status."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import lab
from .cluster import Cluster, node_name
from .controller import Controller
from .host import Host
from .jobs import Job
from .shell import CHECKOUT, LabError, say

REPORTS = CHECKOUT / "build/demo"
SICK_GPU = "0000:07:00.0"
VERSION_LABEL = "baremetal.gpu/driver-version"
SIMULATED = (
    "The GPUs, and NVIDIA's packages and chart, are simulated. Kubernetes, containerd, Helm, apt and DKMS are real."
)


@dataclass
class Fleet:
    cluster: Cluster
    healthy: list[Host]
    sick: Host
    controller: Controller


@contextmanager
def bare_fleet() -> Iterator[Fleet]:
    with lab.running() as running:
        say("starting a cluster of three hosts with no NVIDIA software")
        cluster = Cluster(running)
        healthy = [cluster.add_node("gpu-01", "h100"), cluster.add_node("gpu-02", "t4", nouveau=False)]
        sick = cluster.add_node("gpu-07", "m60")
        sick.set_faults(inforom_corrupt=SICK_GPU)
        variables = {"nvidia_driver_version": "580", "gpu_operator_timeout": 180, **cluster.variables()}
        controller = Controller(running, [*healthy, sick], variables, {"PATH": cluster.path})
        controller.host_variables = {sick.name: {"gpu_node_pool_name": "maxwell"}}  # It cannot use the open module.
        yield Fleet(cluster, healthy, sick, controller)


def run_gpu_pod(cluster: Cluster, driver_version: str) -> str:
    cluster.start_pod(
        "gpu-demo", "nvidia-smi", gpus=1, runtimeClassName="nvidia", nodeSelector={VERSION_LABEL: driver_version}
    )
    cluster.wait_for_pod("gpu-demo", "Succeeded")
    return cluster.kubectl("logs", "gpu-demo")


def show_rollout(fleet: Fleet) -> None:
    idle, busy = fleet.healthy
    job = Job("training", busy).as_pod(fleet.cluster, gpus=1)
    say(f"ansible-playbook rollout.yml, to driver 580, while a job runs on {busy.name}")
    asked = ("--extra-vars=nvidia_driver_version=580 gpu_maintenance_wait=0", f"--limit={idle.name},{busy.name}")
    fleet.controller.run("ansible-playbook", "rollout.yml", *asked, show=True)
    if (idle.loaded_driver()[:3], busy.loaded_driver()[:3], job.record()) != ("580", "570", ["started"]):
        raise LabError("rollout.yml did not take the idle node and spare the busy one.")
    say("ansible-playbook status.yml")
    fleet.controller.run("ansible-playbook", "status.yml", f"--extra-vars=gpu_health_report_dir={REPORTS}", show=True)
    print(fleet.cluster.kubectl("get", "nodepools"))
    say(f"the status page is {(REPORTS / 'gpu-status.html').as_uri()}")


def main() -> None:
    say(SIMULATED)
    with bare_fleet() as fleet:
        cluster = fleet.cluster
        fleet.controller.variables["nvidia_driver_version"] = "570"
        say("ansible-playbook site.yml")
        fleet.controller.run("ansible-playbook", "site.yml", show=True)
        nodes = [cluster.get("node", node_name(host)) for host in fleet.healthy]
        labels = [node["metadata"]["labels"] for node in nodes]
        off = (
            cluster.get("node", node_name(fleet.sick))["metadata"]
            .get("annotations", {})
            .get("baremetal.gpu/operator-kept-off", "")
        )
        if "inforom_corrupt" not in off or not all("nvidia.com/gpu" in node["status"]["allocatable"] for node in nodes):
            raise LabError("site.yml did not bring up the healthy hosts and keep the sick one out.")

        version = labels[0][VERSION_LABEL]
        say(f"a pod with nvidia.com/gpu: 1 and nodeSelector {VERSION_LABEL}: {version} runs nvidia-smi")
        print(run_gpu_pod(cluster, version))
        print(
            cluster.kubectl(
                "get",
                "pod",
                "gpu-demo",
                "-ocustom-columns=POD:.metadata.name,STATUS:.status.phase,NODE:.spec.nodeName,HANDLER:.spec.runtimeClassName",
            )
        )
        columns = (
            r"NODE:.metadata.name,RUNTIME:.status.nodeInfo.containerRuntimeVersion,"
            r"DRIVER:.metadata.labels.baremetal\.gpu/driver-version,GPUS:.status.allocatable.nvidia\.com/gpu"
        )
        print(cluster.kubectl("get", "nodes", f"-ocustom-columns={columns}"))
        show_rollout(fleet)
        say(
            f"{fleet.sick.name} failed the first run on purpose: GPU {SICK_GPU} has inforom_corrupt, so it is kept out."
        )
        say(SIMULATED)
