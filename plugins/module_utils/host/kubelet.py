"""How the host's kubelet is set up, whether it is a program of its own or part of a distribution's."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass

from ..basics import commands
from ..basics.files import read_value
from . import distributions
from .distributions import K3S_SOCKET, MICROK8S, MICROK8S_COMMON, MICROK8S_DATA, Distribution
from .processes import DELETED, Table, link
from .workload import Workload

CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
# Device plugins expect this folder, so no distribution moves it.
CHECKPOINT = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"


@dataclass(frozen=True)
class Kubelet:
    socket: str
    """Where its container runtime listens."""
    cgroup_driver: str | None = None

    @property
    def has_bundled_runtime(self) -> bool:
        return any(self.socket == each.socket for each in distributions.ALL)

    @property
    def distribution(self) -> Distribution | None:
        """Whose containerd it uses. k3s and RKE2 have the same socket."""
        installed = map(distributions.of_unit, distributions.units() if self.has_bundled_runtime else [])
        return next((each for each in installed if each and each.socket == self.socket), None)


def observe(workload: Workload, proc: str = "/proc") -> Kubelet | None:
    services = workload.services
    if "kubelet" in services:
        return _of_command(read_value(f"{proc}/{services['kubelet']}/cmdline").split("\0"))
    if "kubelite" in services:
        text = read_value(f"{MICROK8S_DATA}/args/kubelet").replace("${SNAP_COMMON}", MICROK8S_COMMON)
        return _of_command(text.replace("${SNAP_DATA}", MICROK8S_DATA).replace('"', "").split(), MICROK8S.socket)
    if pid := services.get("k3s-agent") or services.get("k3s-server"):
        # k3s hides its arguments, and may have been given a runtime other than its own. It tells crictl which.
        told = read_value(f"{rancher_data_dir(link(f'{proc}/{pid}/exe'))}/agent/etc/crictl.yaml")
        endpoint = re.search(r"^runtime-endpoint: *(\S+)", told, re.MULTILINE)
        return Kubelet(_socket(endpoint[1]) if endpoint else K3S_SOCKET)
    return None


def pods_with_devices(proc: str = "/proc") -> set[str]:
    """Return the uids of the running pods that a device plugin has served, whether or not they use the device now."""
    served = set(re.findall(r'"PodUID": *"([^"]+)"', read_value(CHECKPOINT)))
    return served and served & {each.pod for each in Table(proc).processes.values()}


def rancher_data_dir(program: str) -> str:
    """k3s and RKE2 unpack their programs into DATA_DIR/data/VERSION/bin."""
    return os.path.normpath(f"/{program.removesuffix(DELETED).lstrip('/')}/../../../..")


def _of_command(command: list[str], usual_socket: str = CONTAINERD_SOCKET) -> Kubelet:
    folder = commands.option(command, "--config-dir")
    paths = [commands.option(command, "--config"), *(sorted(glob.glob(f"{folder}/*.conf")) if folder else [])]
    config = "\n".join(read_value(path) for path in paths if path)

    def setting(flag: str, key: str) -> str | None:
        written = re.findall(rf"^[^#\n]*\b{key}\"?:\s*[\"']?([^\"',\s}}]+)", config, re.MULTILINE)
        return commands.option(command, flag) or (written[-1] if written else None)

    endpoint = setting("--container-runtime-endpoint", "containerRuntimeEndpoint") or usual_socket
    return Kubelet(_socket(endpoint), setting("--cgroup-driver", "cgroupDriver") or "cgroupfs")


def _socket(endpoint: str) -> str:
    return re.sub(r"^/var/run/", "/run/", endpoint.removeprefix("unix://"))
