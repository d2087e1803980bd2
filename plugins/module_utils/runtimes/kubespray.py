"""Each run of Kubespray writes containerd's file anew. Only its inventory lasts, so the user is told what to add."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ..basics import files, versions
from ..basics.findings import Finding, finding
from ..containerd import cri, inspection, ownership
from ..containerd.handlers import HANDLER, RUNTIME, SHIM, Runtimes
from ..containerd.journal import Journal
from ..host import kubelet
from ..host.workload import Workload
from . import bundled
from .interface import Plan, Request, Runtime


class Kubespray(Runtime):
    name, title = "kubespray", "Kubespray"

    def __init__(self, socket: str) -> None:
        self.running = cri.running(socket)
        self.containerd = cri.release(socket) if self.running else ""
        self.release = f"with containerd {self.containerd}" if self.containerd else ""

    def plan(self, request: Request, journal: Journal) -> Plan:
        return Plan(findings=list(self._advice(request.set_as_default)))

    def findings(self) -> Iterator[Finding]:
        return self._advice(None)

    def _advice(self, as_default: bool | None) -> Iterator[Finding]:
        with_cdi = versions.numbers(self.containerd) >= bundled.FIRST_WITH_CDI
        if self.running and (problem := bundled.lacking(self.running, with_cdi, as_default)):
            lines = inventory_lines(self.running, with_cdi, as_default)
            remedy = f"Add this to Kubespray's inventory for the GPU nodes, and run Kubespray on them:\n{lines}"
            yield finding(
                "runtime_managed_elsewhere", f"Kubespray configures containerd, and {problem}.", remedy=remedy
            )


def inventory_lines(running: Runtimes, with_cdi: bool, as_default: bool | None) -> str:
    # Kubespray's template makes a boolean only of the lower-case word, and its template for 1.x needs engine and root.
    systemd_cgroup = json.dumps(bool(running.default_handler and running.default_handler.systemd_cgroup))
    item = (
        f'{{name: {HANDLER}, type: {SHIM}, engine: "", root: "", base_runtime_spec: {ownership.KUBESPRAY_SIGN}, '
        f'options: {{BinaryName: {RUNTIME}, SystemdCgroup: "{systemd_cgroup}"}}}}'
    )
    lines = [
        *(["enable_cdi: true"] if with_cdi else []),
        *([] if running.nvidia else ["containerd_additional_runtimes:", f"  - {item}"]),
        *([] if as_default is None else [f"containerd_default_runtime: {HANDLER if as_default else 'runc'}"]),
    ]
    return "\n".join(f"    {line}" for line in lines)


def find(workload: Workload) -> Kubespray | None:
    node = kubelet.observe(workload)
    is_its = ownership.KUBESPRAY_SIGN in files.read_value(inspection.DEFAULT_CONFIG)
    in_use = not node or node.socket == kubelet.CONTAINERD_SOCKET
    return Kubespray(kubelet.CONTAINERD_SOCKET) if is_its and in_use else None
