"""The host's processes, read from /proc without waiting for any of them."""

from __future__ import annotations

import os
import re
import threading
from functools import cached_property

# systemd's cgroup driver writes "_" for "-", and a static pod's uid is a bare hash.
POD_CGROUP = re.compile(r"kubepods.*?[/-]pod([0-9a-f_-]{32,36})\b")
UNIT_IN_CGROUP = re.compile(r"^\d+:(?:name=systemd)?:.*/([\w:.@\\-]+\.(?:service|scope))(?:/|$)", re.MULTILINE)
LONGEST_NAME = 15  # The kernel cuts a process's name there.
DELETED = " (deleted)"
PATIENCE, PATIENCE_ONCE_STUCK = 2.0, 0.1


def read(path: str) -> str:
    """Like files.read_value, at a fraction of its cost, since this runs for every process."""
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.readall().decode(errors="replace").strip()
    except OSError:
        return ""


def link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_gone(folder: str) -> bool:
    try:
        os.readlink(f"{folder}/exe")
    except OSError as error:
        return isinstance(error, (FileNotFoundError, ProcessLookupError))
    return False


class Table:
    """Every process at one moment."""

    def __init__(self, proc: str) -> None:
        self.proc = proc
        self._patience = PATIENCE
        pids = sorted(int(name) for name in entries(proc) if name.isdigit())
        self.processes = {pid: Process(self, pid) for pid in pids}

    def read_in_time(self, path: str) -> str:
        """Read what may never answer. A process that waits for a dead file server keeps its memory locked."""
        answer: list[str] = []
        reader = threading.Thread(target=lambda: answer.append(read(path)), daemon=True)
        reader.start()
        reader.join(self._patience)
        if not answer:
            self._patience = PATIENCE_ONCE_STUCK
        return answer[0] if answer else ""

    @cached_property
    def children(self) -> dict[str, list[Process]]:
        found: dict[str, list[Process]] = {}
        for process in self.processes.values():
            found.setdefault(process.status("PPid").partition("\t")[0], []).append(process)
        return found

    @cached_property
    def own_pods(self) -> list[str]:
        """A host that is itself in a pod has that pod in every cgroup's path."""
        first = self.processes.get(1)
        return POD_CGROUP.findall(first.cgroup) if first and first.name == "systemd" else []


class Process:
    def __init__(self, table: Table, pid: int) -> None:
        self.table, self.pid = table, pid
        self.folder = f"{table.proc}/{pid}"
        self.name = read(f"{self.folder}/comm")

    @property
    def threads(self) -> list[str]:
        """The ids of its threads, other than the first."""
        return [each for each in entries(f"{self.folder}/task") if each != str(self.pid)]

    @cached_property
    def living(self) -> str:
        """The folder of a thread that runs. The first may have exited, and then tells nothing."""
        if link(f"{self.folder}/exe"):
            return self.folder
        others = (f"{self.folder}/task/{each}" for each in self.threads)
        return next((each for each in others if link(f"{each}/exe")), self.folder)

    @property
    def has_ended(self) -> bool:
        """Ask this last. Of a process that ends during the scan, its pod and its arguments read as empty."""
        return all(map(_is_gone, (self.folder, *(f"{self.folder}/task/{each}" for each in self.threads))))

    @cached_property
    def executable(self) -> str:
        return link(f"{self.living}/exe").removesuffix(DELETED)

    @cached_property
    def arguments(self) -> list[str]:
        return self.table.read_in_time(f"{self.living}/cmdline").rstrip("\0").split("\0")

    @cached_property
    def environment(self) -> dict[str, str]:
        text = self.table.read_in_time(f"{self.living}/environ")
        return dict(each.split("=", 1) for each in text.split("\0") if "=" in each)

    @cached_property
    def cgroup(self) -> str:
        return read(f"{self.living}/cgroup")

    @cached_property
    def pod(self) -> str:
        """The uid of the pod whose cgroup it is in."""
        cgroups = self.cgroup
        if "/kata_overhead/" in cgroups:  # Kata puts only a machine's vCPU threads into the pod's cgroup.
            cgroups = "\n".join(read(f"{self.folder}/task/{each}/cgroup") for each in self.threads)
        pods = (uid for uid in POD_CGROUP.findall(cgroups) if uid not in self.table.own_pods)
        return next(pods, "").replace("_", "-")

    @cached_property
    def unit(self) -> str:
        found = UNIT_IN_CGROUP.search(self.cgroup)
        return found[1] if found and not self.pod else ""

    @property
    def program(self) -> list[str]:
        """The names by which a user knows its program, the best first."""
        file_name = os.path.basename(self.executable)
        whole = [file_name]
        if len(self.name) == LONGEST_NAME and not file_name.startswith(self.name):
            whole = [os.path.basename(word) for word in self.arguments[:3]]  # A script follows its interpreter.
        best = next(
            (each for each in whole if len(self.name) == LONGEST_NAME and each.startswith(self.name)), self.name
        )
        return [each for each in dict.fromkeys((best, file_name, self.executable)) if each]

    @property
    def is_true_to_its_name(self) -> bool:
        """k3s-agent is the program k3s, and Debian's slurmd is a link to slurmd-wlm."""
        return os.path.basename(self.executable).partition("-")[0] == self.name.partition("-")[0]

    @property
    def parent(self) -> Process | None:
        return self.table.processes.get(int(self.status("PPid") or 0))

    @property
    def children(self) -> list[Process]:
        return self.table.children.get(str(self.pid), [])

    @property
    def is_roots(self) -> bool:
        return self.status("Uid").partition("\t")[0] in ("0", "")

    @property
    def in_a_container(self) -> bool:
        # Such a process has one id for each PID namespace. A test cluster's kubelet is not the host's.
        return len(self.status("NSpid").split()) > 1

    def status(self, key: str) -> str:
        found = re.search(rf"^{key}:[ \t]*(.*)", read(f"{self.folder}/status"), re.MULTILINE)
        return found[1] if found else ""
