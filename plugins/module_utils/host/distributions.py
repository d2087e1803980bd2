"""Kubernetes distributions that bring their own kubelet and containerd, and so have neither's usual unit or paths."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..basics import systemd
from .processes import entries

K3S_SOCKET = "/run/k3s/containerd/containerd.sock"
MICROK8S_SNAP, MICROK8S_DATA, MICROK8S_COMMON = (
    "/snap/microk8s/current",
    "/var/snap/microk8s/current",
    "/var/snap/microk8s/common",
)


@dataclass(frozen=True)
class Distribution:
    title: str
    unit: str
    """Matches the name of the unit that runs its kubelet. k3s's installer lets the user add a suffix."""
    socket: str
    log: str
    """Where its containerd logs."""

    def has(self, unit: str) -> bool:
        return bool(re.fullmatch(rf"({self.unit})\.service", unit))


K3S = Distribution("k3s", r"k3s(-.+)?", K3S_SOCKET, "agent/containerd/containerd.log under /var/lib/rancher/k3s")
RKE2 = Distribution(
    "RKE2", r"rke2-(server|agent)", K3S_SOCKET, "agent/containerd/containerd.log under /var/lib/rancher/rke2"
)
K0S = Distribution("k0s", r"k0s(worker|controller)", "/run/k0s/containerd.sock", "`journalctl -u 'k0s*'`")
MICROK8S = Distribution(
    "MicroK8s",
    r"snap\.microk8s\.daemon-kubelite",
    f"{MICROK8S_COMMON}/run/containerd.sock",
    "`journalctl -u snap.microk8s.daemon-containerd`",
)
ALL = (K3S, RKE2, K0S, MICROK8S)


def of_unit(unit: str) -> Distribution | None:
    return next((each for each in ALL if each.has(unit)), None)


def units() -> list[str]:
    """Return the installed units that stand in for kubelet.service."""
    names = {name for folder in systemd.FOLDERS for name in entries(folder)}
    return sorted(name for name in names if name.startswith(("k", "rke2", "snap.")) and of_unit(name))
