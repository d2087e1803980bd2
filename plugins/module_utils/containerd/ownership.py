"""Runtimes whose configuration belongs to another tool: nothing is edited there, and the user is told what to set."""

from __future__ import annotations

import glob
from collections.abc import Collection

from ..basics import commands
from ..basics.findings import Finding, finding
from ..host.distributions import K0S, K3S_SOCKET, MICROK8S
from ..host.kubelet import Kubelet
from . import cri
from .handlers import RUNTIME

KUBESPRAY_SIGN = "cri-base.json"
DOCKER = "Run `nvidia-ctk runtime configure --runtime=docker`, and restart Docker when it is idle."
# Part of the kubelet's socket path: the tool, and what to set there.
BY_SOCKET = {
    K3S_SOCKET: ("k3s or RKE2", "Restart its service: it finds the nvidia runtime by itself when it starts."),
    K0S.socket: (
        "k0s",
        "Add /etc/k0s/containerd.d/nvidia.toml with a handler named nvidia: runtime_type io.containerd.runc.v2, "
        f"options.BinaryName {RUNTIME}.",
    ),
    "crio": (
        "CRI-O",
        f'Add /etc/crio/crio.conf.d/99-nvidia.toml with [crio.runtime.runtimes.nvidia], runtime_path = "{RUNTIME}" '
        'and runtime_type = "oci", then restart CRI-O.',
    ),
    "cri-dockerd": ("Docker", DOCKER),
}
SOCKETS = {"k3s": K3S_SOCKET, "rke2": K3S_SOCKET, "k0s": K0S.socket, "crio": "/run/crio/crio.sock"}
KUBESPRAY = (
    "In Kubespray set enable_cdi: true, and add to containerd_additional_runtimes: {name: nvidia, "
    f'type: io.containerd.runc.v2, engine: "", root: "", options: {{BinaryName: {RUNTIME}, SystemdCgroup: "true"}}}}.'
)
ANOTHER = "Set nvidia_containerd_executable and nvidia_containerd_config to that containerd's."


def advice(
    kubelet: Kubelet | None, own_socket: str | None, root_text: str, wired: Collection[str] = ()
) -> list[Finding] | None:
    """Return None if the containerd at `own_socket` is ours to configure; otherwise what is left for the user.

    `wired` names the host's runtimes that the role gpu_runtime sees to in this run.
    """
    if kubelet and kubelet.socket == MICROK8S.socket:  # The snap keeps to itself, so a containerd beside it is ours.
        kubelet = None
    has_k3s = glob.glob("/var/lib/rancher/*/agent/etc/containerd")
    socket = kubelet.socket if kubelet else K3S_SOCKET if has_k3s else own_socket
    if socket == own_socket:
        if KUBESPRAY_SIGN in root_text and socket:
            return [] if "kubespray" in wired else _unless_present(socket, "Kubespray", KUBESPRAY)
        return _advise("Docker", DOCKER) if not socket and commands.which("dockerd") and "docker" not in wired else None
    if any(SOCKETS.get(name) == socket for name in wired) or ("docker" in wired and "cri-dockerd" in str(socket)):
        return []
    tool, remedy = next(
        (entry for part, entry in BY_SOCKET.items() if part in str(socket)), (f"the daemon at {socket}", ANOTHER)
    )
    return _unless_present(str(socket), tool, remedy)


def _unless_present(socket: str, tool: str, remedy: str) -> list[Finding]:
    running = cri.running(socket)
    return [] if running and running.nvidia else _advise(tool, remedy)


def _advise(tool: str, remedy: str) -> list[Finding]:
    return [finding("runtime_managed_elsewhere", f"The container runtime's settings belong to {tool}.", remedy=remedy)]
