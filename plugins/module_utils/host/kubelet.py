"""How the host's kubelet is set up."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass

from ..basics import commands
from ..basics.files import read_value
from .workload import Workload

CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
K3S_SOCKET = "/run/k3s/containerd/containerd.sock"


@dataclass(frozen=True)
class Kubelet:
    socket: str
    """Where its container runtime listens."""
    cgroup_driver: str | None = None


def observe(workload: Workload) -> Kubelet | None:
    if "kubelet" not in workload.services:
        return Kubelet(K3S_SOCKET) if any(name.startswith("k3s") for name in workload.services) else None
    command = read_value(f"/proc/{workload.services['kubelet']}/cmdline").split("\0")
    folder = commands.option(command, "--config-dir")
    paths = [commands.option(command, "--config"), *(sorted(glob.glob(f"{folder}/*.conf")) if folder else [])]
    config = "\n".join(read_value(path) for path in paths if path)

    def setting(flag: str, key: str) -> str | None:
        written = re.findall(rf"^[^#\n]*\b{key}\"?:\s*[\"']?([^\"',\s}}]+)", config, re.MULTILINE)
        return commands.option(command, flag) or (written[-1] if written else None)

    endpoint = setting("--container-runtime-endpoint", "containerRuntimeEndpoint") or CONTAINERD_SOCKET
    socket = endpoint.removeprefix("unix://").replace("/var/run/", "/run/", 1)
    return Kubelet(socket, setting("--cgroup-driver", "cgroupDriver") or "cgroupfs")
