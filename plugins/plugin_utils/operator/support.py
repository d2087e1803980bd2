"""NVIDIA's support matrix for each Operator release. Being outside it is worth a warning, never a refusal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Finding, finding, some
from ...module_utils.host.system import System
from ..cluster.nodes import Node

SYSTEMS = "ubuntu-22.04 ubuntu-24.04 rocky-8.10 rocky-9.7 rocky-10.1".split()
SYSTEMS += [f"rhel-{release}" for release in "8.8 8.10 9.2 9.4 9.6 9.7 9.8 10.0 10.1 10.2".split()]


class Matrix(NamedTuple):
    kubernetes: tuple[str, str]
    containerd: tuple[str, str]
    systems: list[str]


MATRICES = {
    "v26.3": Matrix(("1.32", "1.36"), ("1.7", "2.3"), SYSTEMS),
    "v26.7": Matrix(("1.33", "1.36"), ("1.8", "2.3"), [*SYSTEMS, "ubuntu-26.04"]),  # "1.8" is as NVIDIA prints it.
}


def warnings(version: str, members: Iterable[tuple[System, Node]]) -> list[Finding]:
    matrix = MATRICES.get(version.rpartition(".")[0])
    outside = sorted({each for system, node in members for each in _outside(matrix, system, node)}) if matrix else []
    return [finding("operator_unsupported", f"Operator {version} does not list {some(outside)}.")] if outside else []


def _outside(matrix: Matrix, system: System, node: Node) -> Iterator[str]:
    info = node.raw["status"]["nodeInfo"]
    runtime, _separator, release = info["containerRuntimeVersion"].partition("://")
    if f"{system.distribution}-{system.release}" not in matrix.systems:
        yield f"{system.distribution} {system.release}"
    ranges = {"Kubernetes": (info["kubeletVersion"], matrix.kubernetes)} | (
        {runtime: (release, matrix.containerd)} if runtime == "containerd" else {}
    )
    for name, (found, (first, last)) in ranges.items():
        if not versions.numbers(first) <= versions.numbers(found)[:2] <= versions.numbers(last):
            yield f"{name} {'.'.join(map(str, versions.numbers(found)[:2]))}"
