"""The containerd service: how it is started, and whether a restart would hurt."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..basics import commands, systemd
from ..basics.files import read_value
from ..basics.findings import some
from ..host.kubelet import CONTAINERD_SOCKET
from ..host.workload import Workload

UNIT = "containerd.service"
SOCKET_IN_DUMP = re.compile(
    r"^\s*\[(?:grpc|plugins\.['\"]io\.containerd\.server\.v1\.grpc['\"])\]\s*address = ['\"](.+)['\"]", re.MULTILINE
)
FAILURE = re.compile(r"^containerd: |level=fatal|failed to load plugin.*\bcri\b")
STARTED = "ExecMainStartTimestampMonotonic"


@dataclass(frozen=True)
class Service:
    state: str
    """systemd's ActiveState."""
    command: list[str]
    kill_mode: str
    dependents: list[str]
    started: float = 0
    """When its main process last started, as a Unix time."""
    unit: str = UNIT

    @property
    def meant_to_run(self) -> bool:
        return self.state not in ("", "inactive")

    def socket(self, dump: str) -> str:
        found = SOCKET_IN_DUMP.search(dump)
        return commands.option(self.command, "--address", "-a") or (found[1] if found else CONTAINERD_SOCKET)

    def harm_of_restart(self, workload: Workload) -> str:
        """Say how a restart would hurt running work, or return "" if it would not."""
        if (workload.pod_sandboxes or workload.other_jobs) and self.kill_mode not in ("process", "none"):
            return (
                f"{self.unit} has KillMode={self.kill_mode}, so a restart would kill its containers{_naming(workload)}"
            )
        others = [unit for unit in self.dependents if unit != "kubelet.service"]
        if others and (workload.other_jobs or workload.gpu_jobs):
            return (
                f"restarting {self.unit.removesuffix('.service')} would also restart {some(others)}{_naming(workload)}"
            )
        if workload.gpu_jobs:
            # The daemon itself serves these streams, and some MPI launchers start their ranks through them.
            return f"a restart would cut `kubectl exec` sessions, on which GPU jobs can depend{_naming(workload)}"
        return ""

    def cri_failure(self, paths: Iterable[str]) -> str:
        """Return the line in which the daemon gave up on CRI, unless one of these files is newer than its start."""
        if any(os.path.getmtime(path) > self.started for path in paths if os.path.exists(path)):
            return ""
        return failure_in(systemd.log(UNIT))


def failure_in(log: list[str]) -> str:
    """Return the first line of the latest start that says why the daemon or CRI did not come up."""
    start = max((at for at, line in enumerate(log) if 'msg="starting containerd"' in line), default=0)
    # A plugin that fails only logs a warning, and the daemon carries on without it.
    return next((line for line in log[start:] if FAILURE.search(line)), "")


def _naming(workload: Workload) -> str:
    jobs = dict.fromkeys([*workload.gpu_jobs, *workload.other_jobs])
    return f"; the host runs {some(jobs)}" if jobs else ""


def observe(name: str = UNIT) -> Service:
    unit = systemd.show(
        name, "ActiveState", "MainPID", "ExecStart", "KillMode", "RequiredBy", "BoundBy", "ConsistsOf", STARTED
    )
    configured = re.search(r"argv\[\]=(.*?) ;", unit["ExecStart"])
    running = read_value(f"/proc/{unit['MainPID'] or 0}/cmdline").strip("\0")
    command = running.split("\0") if running else configured[1].split() if configured else []
    dependents = " ".join(unit[name] for name in ("RequiredBy", "BoundBy", "ConsistsOf")).split()
    started = time.time() - time.monotonic() + int(unit[STARTED]) / 1e6 if unit[STARTED].strip("0") else 0
    return Service(unit["ActiveState"], command, unit["KillMode"], dependents, started, name)
