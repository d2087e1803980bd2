"""What runs on the host, read from /proc so that the answer holds even when nvidia-smi hangs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..basics.files import read_value

PROC = Path("/proc")
GPU_DEVICE = re.compile(r"/dev/nvidia(\d+|-uvm)( \(deleted\))?")
# systemd's cgroup driver writes "_" for "-", and a static pod's uid is a bare hash.
POD_CGROUP = re.compile(r"[/-]pod([0-9a-f_-]{32,36})\b")
# The kernel cuts process names at 15 characters.
GPU_SERVICES = {
    name[:15]
    for name in (
        "nvidia-persistenced nv-fabricmanager nvidia-imex nvlsm nvidia-powerd nvidia-gridd nvidia-smi nvidia-ctk "
        "nv-hostengine dcgm-exporter nvidia-device-plugin gpu-feature-discovery nvidia-mig-manager nvidia-cuda-mps"
    ).split()
}
SCHEDULERS = {
    "kubelet": "kubernetes",
    "kubelite": "kubernetes",
    "k3s-agent": "kubernetes",
    "k3s-server": "kubernetes",
    "slurmd": "slurm",
}
CONTROL_PLANE = {"kube-apiserver", "etcd", "k3s-server", "kubelite", "slurmctld"}
JOB_HOLDERS = {
    "slurmstepd": "Slurm job",
    "conmon": "container",
    "containerd-shim": "container",
    "qemu-": "virtual machine",
}


@dataclass(frozen=True)
class Job:
    pid: int
    names: list[str]
    """Its unit, program or container, each of which excuses it."""
    in_slurm: bool = False
    inhibitor: str = ""
    """logind's id of the shutdown inhibitor, if the job is one."""

    def is_among(self, patterns: Sequence[str]) -> bool:
        return any(
            fnmatchcase(name, each) or fnmatchcase(name, f"{each}.service") for name in self.names for each in patterns
        )


@dataclass
class Workload:
    gpu_jobs: list[str] = field(default_factory=list)
    gpu_job_pods: dict[str, str] = field(default_factory=dict)
    """The pod's uid, for each GPU job that is in one."""
    loose_gpu_pids: list[int] = field(default_factory=list)
    """The process ids of the others."""
    other_jobs: list[str] = field(default_factory=list)
    """Containers outside Kubernetes, Slurm steps and virtual machines."""
    pod_sandboxes: int = 0
    schedulers: list[str] = field(default_factory=list)
    control_plane: list[str] = field(default_factory=list)
    services: dict[str, int] = field(default_factory=dict)
    """The process ids of the host's own NVIDIA services and scheduler agents."""
    details: dict[str, Job] = field(default_factory=dict, compare=False)
    """More about each of `gpu_jobs` and `other_jobs`."""

    def excusing(self, names: Sequence[str]) -> Workload:
        """Return the workload without the jobs of these systemd units, programs and containers."""
        gone = {text for text, job in self.details.items() if job.is_among(names)}
        pids = {self.details[text].pid for text in self.gpu_jobs if text in gone}
        return replace(
            self,
            gpu_jobs=[text for text in self.gpu_jobs if text not in gone],
            gpu_job_pods={text: pod for text, pod in self.gpu_job_pods.items() if text not in gone},
            loose_gpu_pids=[pid for pid in self.loose_gpu_pids if pid not in pids],
            other_jobs=[text for text in self.other_jobs if text not in gone],
            details={text: job for text, job in self.details.items() if text not in gone},
        )


def processes(proc: Path = PROC) -> Iterator[tuple[Path, str]]:
    for folder in proc.glob("[0-9]*"):
        yield folder, read_value(folder / "comm")


def observe(proc: Path = PROC) -> Workload:
    found = Workload()
    for folder, name in processes(proc):
        job = next((kind for prefix, kind in JOB_HOLDERS.items() if name.startswith(prefix)), None)
        command_line = read_value(folder / "cmdline") if job else ""
        if "\0k8s.io\0" in command_line:
            found.pod_sandboxes += 1
        elif job and "\0infinity" not in command_line:  # `slurmstepd infinity` only keeps Slurm's cgroup alive.
            found.other_jobs.append(f"{job} (pid {folder.name})")
        if name in SCHEDULERS and SCHEDULERS[name] not in found.schedulers:
            found.schedulers.append(SCHEDULERS[name])
        if name in CONTROL_PLANE:
            found.control_plane.append(name)
        if name in GPU_SERVICES or name in SCHEDULERS:
            found.services |= {} if _in_a_container(folder) else {name: int(folder.name)}
        elif _holds_gpu(folder):
            found.gpu_jobs.append(f"{name!r} (pid {folder.name})")
            in_slurm = "SLURM_JOB_ID=" in read_value(folder / "environ")
            found.details[found.gpu_jobs[-1]] = Job(int(folder.name), [name], in_slurm)
            if pod := POD_CGROUP.search(read_value(folder / "cgroup")):
                found.gpu_job_pods[found.gpu_jobs[-1]] = pod[1].replace("_", "-")
            else:
                found.loose_gpu_pids.append(int(folder.name))
    return found


def _in_a_container(folder: Path) -> bool:
    # Such a process has one id for each PID namespace. A test cluster's kubelet is not the host's.
    return bool(re.search(r"^NSpid:\s+\d+[ \t]+\d", read_value(folder / "status"), re.MULTILINE))


def _holds_gpu(folder: Path) -> bool:
    try:
        descriptors = os.listdir(folder / "fd")
    except OSError:
        return False
    for descriptor in descriptors:
        try:
            if GPU_DEVICE.fullmatch(os.readlink(f"{folder}/fd/{descriptor}")):
                return True
        except OSError:
            continue  # Closed since it was listed.
    return False
