"""The containerd service: how it is started, and whether a restart would hurt."""

from __future__ import annotations

import re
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


@dataclass(frozen=True)
class Service:
    state: str
    """systemd's ActiveState."""
    command: list[str]
    kill_mode: str
    dependents: list[str]

    @property
    def meant_to_run(self) -> bool:
        return self.state not in ("", "inactive")

    def socket(self, dump: str) -> str:
        found = SOCKET_IN_DUMP.search(dump)
        return commands.option(self.command, "--address", "-a") or (found[1] if found else CONTAINERD_SOCKET)

    def harm_of_restart(self, workload: Workload) -> str:
        """Say how a restart would stop running containers, or return "" if they outlive it."""
        if (workload.pod_sandboxes or workload.other_jobs) and self.kill_mode not in ("process", "none"):
            return f"{UNIT} has KillMode={self.kill_mode}, so a restart would kill its containers"
        others = [unit for unit in self.dependents if unit != "kubelet.service"]
        if others and (workload.other_jobs or workload.gpu_jobs):
            return f"restarting containerd would also restart {some(others)}"
        return ""


def observe() -> Service:
    unit = systemd.show(UNIT, "ActiveState", "MainPID", "ExecStart", "KillMode", "RequiredBy", "BoundBy", "ConsistsOf")
    configured = re.search(r"argv\[\]=(.*?) ;", unit["ExecStart"])
    running = read_value(f"/proc/{unit['MainPID'] or 0}/cmdline").strip("\0")
    command = running.split("\0") if running else configured[1].split() if configured else []
    dependents = " ".join(unit[name] for name in ("RequiredBy", "BoundBy", "ConsistsOf")).split()
    return Service(unit["ActiveState"], command, unit["KillMode"], dependents)
