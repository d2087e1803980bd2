"""The container runtimes other than plain containerd, and which of them a host has."""

from __future__ import annotations

import importlib
import os
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..basics import commands
from ..basics.entry import cause_of_failure
from ..basics.findings import Finding, finding
from ..host.workload import Workload

if TYPE_CHECKING:  # Ansible sends a host only the files that some import statement names.
    from . import crio, docker, k0s, kubespray, microk8s, podman, rancher  # noqa: F401  # pylint: disable=unused-import
    from .interface import Runtime


class Row(NamedTuple):
    name: str
    """What gpu_runtime_skip calls it."""
    module: str
    signs: tuple[str, ...]
    """Programs and paths. A host that has none of them is spared the import."""


TABLE = (
    Row("docker", "docker", ("dockerd", "/snap/docker/current")),
    Row("podman", "podman", ("podman",)),
    Row("k3s", "rancher", ("/etc/rancher", "/run/k3s")),
    Row("rke2", "rancher", ("/etc/rancher", "/run/k3s")),
    Row("k0s", "k0s", ("/etc/k0s", "/run/k0s")),
    Row("microk8s", "microk8s", ("/var/snap/microk8s",)),
    Row("kubespray", "kubespray", ("/etc/containerd/cri-base.json",)),
    Row("crio", "crio", ("crio",)),
)
NAMES = tuple(each.name for each in TABLE)


def found(workload: Workload, trouble: list[Finding] | None = None) -> list[Runtime]:
    """One that cannot be read hides no other. Why is added to `trouble`."""
    runtimes: list[Runtime] = []

    def look_for(module: str) -> None:
        if runtime := importlib.import_module(f".{module}", __package__).find(workload):
            runtimes.append(runtime)

    for module in dict.fromkeys(row.module for row in TABLE if any(map(_is_there, row.signs))):
        if (cause := cause_of_failure(partial(look_for, module))) and trouble is not None:
            trouble.append(unchecked(module, cause))
    return runtimes


def unchecked(name: str, cause: Finding) -> Finding:
    return finding("check_incomplete", f"Could not check the container runtime {name}: {cause.evidence}")


def _is_there(sign: str) -> bool:
    return os.path.exists(sign) if sign.startswith("/") else bool(commands.which(sign))
