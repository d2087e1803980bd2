"""What runs on the host and which of it is a job, read from /proc so that it holds even when nvidia-smi hangs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..basics.files import read_value
from ..basics.findings import quote
from . import containers, devices, inhibitors
from .containers import Container
from .processes import LONGEST_NAME, Process, Table

PROC = Path("/proc")
NVIDIA_PROGRAMS = (
    "nvidia-persistenced nv-fabricmanager nvidia-imex nvlsm nvidia-powerd nvidia-gridd nvidia-topologyd nvidia-vgpud "
    "nvidia-vgpu-mgr nvidia-smi nvidia-ctk nv-hostengine dcgm-exporter nvidia-device-plugin gpu-feature-discovery "
    "nvidia-mig-manager nvidia-cuda-mps-control nvidia-cuda-mps-server gpu-kubelet-plugin "
    "compute-domain-kubelet-plugin"
).split()
NVIDIA_NAMES = {name[:LONGEST_NAME] for name in NVIDIA_PROGRAMS}
NVIDIA_UNITS = {
    f"{name}.service"
    for name in (*NVIDIA_PROGRAMS, "nvidia-fabricmanager", "nvidia-dcgm", "dcgm", "nvidia-dcgm-exporter", "nvidia-mps")
}
# Where an administrator or a package puts programs. Base Command Manager uses /cm, and a driver container /run/nvidia.
SYSTEM_FOLDERS = ("/usr/", "/bin/", "/sbin/", "/opt/", "/snap/", "/cm/", "/run/nvidia/")
SCHEDULERS = {
    "kubelet": "kubernetes",
    "kubelite": "kubernetes",
    "k3s-agent": "kubernetes",
    "k3s-server": "kubernetes",
    "rke2": "kubernetes",  # It starts its kubelet again whenever that ends.
    "slurmd": "slurm",
}
CONTROL_PLANE = {"kube-apiserver", "etcd", "k3s-server", "kubelite", "slurmctld"}
CONTAINER_MONITORS = {"containerd-shim", "conmon", "conmonrs", "systemd-nspawn", "lxc-start"}
# Each of these lives as long as one job.
JOB_STARTERS = {"slurmstepd": "Slurm job", "condor_starter": "HTCondor job", "sge_shepherd": "Grid Engine job"}
# Nothing here can ask these whether a job is about to start, and unknown is not idle.
BATCH_AGENTS = {"pbs_mom": "PBS", "sbatchd": "LSF"}
# A machine under KVM is known by its descriptor. These can also run one without it.
HYPERVISOR = re.compile(r"qemu-system-.*|qemu-kvm|cloud-hyperviso|firecracker|VBoxHeadless|VirtualBoxVM|vmware-vmx")
# A run of the CUDA probe is one job, the process of the first name. What it forks has the second, and what it executes
# has the variable. Those are no jobs, or one that hangs in the driver would hold back the reboot that frees it.
VERIFICATION, PROBE, PROBE_VARIABLE = "gpu_verify", "gpu_verify_work", "BAREMETAL_GPU_PROBE"
SLURM_CGROUP = re.compile(r"/slurm[^/\n]*/(.*/)?job_\d")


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
    """Containers and virtual machines outside Kubernetes, batch jobs, VFIO's users and shutdown inhibitors."""
    pod_sandboxes: int = 0
    schedulers: list[str] = field(default_factory=list)
    control_plane: list[str] = field(default_factory=list)
    services: dict[str, int] = field(default_factory=dict)
    """The process ids of the host's own NVIDIA services and scheduler agents."""
    details: dict[str, Job] = field(default_factory=dict, compare=False)
    """More about each of `gpu_jobs` and `other_jobs`."""

    @property
    def inhibitors(self) -> list[str]:
        """The jobs that block shutdown."""
        return [text for text, job in self.details.items() if job.inhibitor]

    def excusing(self, names: Sequence[str]) -> Workload:
        """Return the workload without the jobs of these systemd units, programs, containers and pods' uids."""
        gone = {text for text, job in self.details.items() if job.is_among(names)}
        pids = {self.details[text].pid for text in self.gpu_jobs if text in gone}
        gone |= {text for text, pod in self.gpu_job_pods.items() if pod in names}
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
    root = str(proc.parent).rstrip("/")
    table, held = Table(str(proc)), devices.Devices(str(proc), root)
    classifier = _Classifier()
    for process in table.processes.values():
        classifier.note_role(process)
    for process in table.processes.values():
        classifier.note_devices(process, held.held_by(process))
    for inhibitor in inhibitors.blocking(root):
        classifier.note_inhibitor(inhibitor, table.processes.get(inhibitor.pid))
    return classifier.found


class _Classifier:
    def __init__(self) -> None:
        self.found = Workload()
        self._containers: list[Container] = []
        self._services: set[int] = set()

    def note_role(self, process: Process) -> None:
        """Note what the process is for. One in a pod is Kubernetes' to judge, unless it is the control plane."""
        name = process.name
        # Only a static pod's uid has no dash.
        if name in CONTROL_PLANE and "-" not in process.pod and not _is_worker(process) and not process.has_ended:
            self.found.control_plane.append(name)
        if name in NVIDIA_NAMES and _is_nvidias(process):
            self._note_service(process)
        elif name in CONTAINER_MONITORS or (name in ("lxd", "incusd") and "/lxc.monitor" in process.cgroup):
            self._note_container(process)
        elif name in SCHEDULERS and not process.pod and not process.has_ended:
            self._note_scheduler(process)
        elif name in JOB_STARTERS and not process.pod:
            if "infinity" not in process.arguments:  # `slurmstepd infinity` only keeps Slurm's cgroup alive.
                self._add_other(JOB_STARTERS[name], process)
        elif name in BATCH_AGENTS and not process.pod:
            self._add_other(f"{BATCH_AGENTS[name]} agent", process)
            for child in process.children:  # They share the agent's unit, and must not be excused with it.
                self._add(self.found.other_jobs, f"{BATCH_AGENTS[name]} job", child.pid, child.program, "")

    def note_devices(self, process: Process, held: set[str]) -> None:
        if process.pid in self._services:
            return
        if devices.GPU in held and _is_probe(process):
            return
        passed = held & {devices.VFIO_GPU, devices.VFIO_OTHER, devices.VFIO_UNNAMED}
        may_pass_gpu = devices.VFIO_GPU in passed or passed == {devices.VFIO_UNNAMED}
        is_verification = process.name == VERIFICATION and _is_the_hosts_own(process) and not process.has_ended
        if devices.GPU in held or (may_pass_gpu and process.pod) or is_verification:
            self._add_gpu_job(process)
        # A signal would cut a machine's power, so one outside a pod is left to the shutdown.
        elif devices.VIRTUAL_MACHINE in held or (passed and devices.KVM in held) or HYPERVISOR.fullmatch(process.name):
            if not process.pod:
                self._add_other("virtual machine", process)
        elif may_pass_gpu:
            self._add_other("VFIO user", process)

    def note_inhibitor(self, inhibitor: inhibitors.Inhibitor, holder: Process | None) -> None:
        program = holder.program if holder else []
        if holder and holder.name == "systemd-inhibit":
            program = _sole_program(holder.children)
        unit = holder.unit if holder else ""
        text = f"shutdown inhibitor {inhibitor.id} of {quote(inhibitor.who)} for {quote(inhibitor.why)}"
        text += f" (pid {inhibitor.pid})" + (f" in {unit}" if unit else "")
        self.found.other_jobs.append(text)
        names = [each for each in (inhibitor.who, *program, unit) if each]
        self.found.details[text] = Job(inhibitor.pid, names, inhibitor=inhibitor.id)

    def _note_service(self, process: Process) -> None:
        self._services.add(process.pid)
        if not process.in_a_container and not process.pod:
            self.found.services[process.name] = process.pid

    def _note_scheduler(self, process: Process) -> None:
        # The name is enough to hold a reboot back. It takes more to be trusted, or to hold a GPU and be no job.
        if SCHEDULERS[process.name] not in self.found.schedulers:
            self.found.schedulers.append(SCHEDULERS[process.name])
        if not process.is_roots:
            return
        if process.is_true_to_its_name or not process.executable:
            self._note_service(process)
        elif not process.in_a_container:
            self.found.services.setdefault(process.name, process.pid)

    def _note_container(self, monitor: Process) -> None:
        # containerd's shims, CRI-O's conmon and the shims behind cri-dockerd stay outside their pod's cgroup.
        if (
            "k8s.io" in monitor.arguments
            or monitor.pod
            or "/crio-conmon-" in monitor.cgroup
            or any(child.pod for child in monitor.children)
        ):
            self.found.pod_sandboxes += 1
            return
        # A monitor's fork bears its name until it becomes runc, and one that is exiting has lost its arguments.
        is_fork = monitor.parent is not None and monitor.parent.name == monitor.name
        if is_fork or not (any(monitor.arguments) or monitor.executable) or monitor.has_ended:
            return
        container = containers.behind(monitor)
        self._containers.append(container)
        names = [container.name, *_sole_program(monitor.children)]
        self._add(self.found.other_jobs, "container", monitor.pid, names, container.unit)

    def _add_gpu_job(self, process: Process) -> None:
        in_slurm = "slurm" in self.found.schedulers and (
            bool(SLURM_CGROUP.search(process.cgroup)) or "SLURM_JOB_ID" in process.environment
        )
        text = self._add_process(self.found.gpu_jobs, "", process)
        self.found.details[text] = replace(self.found.details[text], in_slurm=in_slurm)
        if process.pod:
            self.found.gpu_job_pods[text] = process.pod
        else:
            self.found.loose_gpu_pids.append(process.pid)

    def _add_other(self, kind: str, process: Process) -> None:
        if not process.has_ended:
            self._add_process(self.found.other_jobs, kind, process)

    def _add_process(self, jobs: list[str], kind: str, process: Process) -> str:
        """What excuses a container excuses its processes."""
        for each in self._containers:
            if each.id and re.search(rf"[/:-]{re.escape(each.id)}(\.scope)?(/|$)", process.cgroup, re.MULTILINE):
                return self._add(jobs, kind, process.pid, [*process.program, each.name], each.unit)
        return self._add(jobs, kind, process.pid, process.program, process.unit)

    def _add(self, jobs: list[str], kind: str, pid: int, names: list[str], unit: str) -> str:
        names = [each for each in names if each]
        words = (kind, repr(names[0]) if names else "", f"(pid {pid})", f"in {unit}" if unit else "")
        jobs.append(" ".join(filter(None, words)))
        self.found.details[jobs[-1]] = Job(pid, [*names, unit] if unit else names)
        return jobs[-1]


def _is_nvidias(process: Process) -> bool:
    """Any process can take any name. Only root can install a program, or start one in a system unit."""
    path = process.executable
    installed = path.startswith(SYSTEM_FOLDERS) and os.path.basename(path) in NVIDIA_PROGRAMS
    in_unit = process.unit in NVIDIA_UNITS and f"/system.slice/{process.unit}" in process.cgroup
    return installed or in_unit or not path  # A process without an executable has just ended.


def _is_worker(process: Process) -> bool:
    """MicroK8s runs the same program on every node."""
    return process.name == "kubelite" and "--start-control-plane=false" in process.arguments


def _is_probe(process: Process) -> bool:
    return _is_the_hosts_own(process) and (process.name == PROBE or PROBE_VARIABLE in process.environment)


def _is_the_hosts_own(process: Process) -> bool:
    return not process.pod and process.is_roots and not process.in_a_container


def _sole_program(processes: Sequence[Process]) -> list[str]:
    """Something else in the same container, such as a job from `docker exec`, is not excused with its program."""
    return processes[0].program if len({each.name for each in processes}) == 1 else []
