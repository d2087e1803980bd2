"""The real host and the real schedulers behind the state machine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal, some
from ...module_utils.host import system
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance import reboot
from ...module_utils.maintenance.operation import Operation
from ...module_utils.maintenance.reboot import Permission
from ..basics.remote import Remote
from ..cluster import cordon, nodes
from ..cluster.api import Cluster, Conflict
from ..cluster.nodes import Node


class RemoteHost:
    def __init__(self, remote: Remote, scheduler_asked: bool) -> None:
        self._remote = remote
        # A container on the host shares its boot ID, so an AWX job on a GPU node is recognised too.
        self._permission = Permission(system.boot_id(), scheduler_asked)
        self.stored: Operation | None = None
        self.changed = False

    def observe(self) -> Observation:
        answer = self._remote.call("host_operation", {})
        self.stored = serial.load(Operation, answer["operation"]) if answer["operation"] else None
        return serial.load(Observation, answer["host"])

    def objections(self, seen: Observation) -> list[str]:
        return reboot.objections(seen, self._permission)

    def store(self, operation: Operation) -> None:
        if operation != self.stored:
            self._change(operation, None)

    def reboot(self, operation: Operation) -> None:
        request = {"request_id": operation.id, "reason": operation.reason, "permission": serial.dump(self._permission)}
        self._change(operation, request)

    def _change(self, operation: Operation, request: dict[str, Any] | None) -> None:
        self._remote.call(
            "host_operation", serial.dump({"store": operation, "replacing": self.stored, "reboot": request})
        )
        self.stored, self.changed = operation, True


class NoScheduler:
    """For a run that names no cluster. The host itself objects if a scheduler runs on it."""

    def jobs(self, seen: Observation) -> list[str]:
        return []

    def close(self, seen: Observation, operation: Operation) -> None:
        pass

    def reopen(self, seen: Observation, operation: Operation) -> None:
        pass

    def is_back(self, seen: Observation) -> bool:
        return True


class Kubernetes:
    def __init__(self, cluster: Cluster, node_name: str) -> None:
        self._cluster, self._node_name = cluster, node_name

    def jobs(self, seen: Observation) -> list[str]:
        node = self._node()
        if node.is_control_plane:
            return ["it is a control-plane node"]
        pods = [nodes.pod_name(pod) for pod in nodes.pods_on(self._cluster, node) if not nodes.belongs_to_node(pod)]
        return [f"it runs pod {some(pods)}"] if pods else []

    def close(self, seen: Observation, operation: Operation) -> None:
        self._retrying(lambda node: cordon.place(self._cluster, node, operation))

    def reopen(self, seen: Observation, operation: Operation) -> None:
        self._retrying(lambda node: cordon.lift(self._cluster, node))

    def is_back(self, seen: Observation) -> bool:
        node = self._node()
        return node.ready and node.identity == (seen.system.uuid, seen.system.boot_id)

    def _node(self) -> Node:
        raw = self._cluster.get(f"/api/v1/nodes/{self._node_name}")
        if not raw:
            raise Refusal("node_not_found", f"Node {self._node_name} has been deleted.")
        return Node(raw)

    def _retrying(self, change: Callable[[Node], None]) -> None:
        for _attempt in range(4):
            with suppress(Conflict):  # The kubelet writes its status every few seconds.
                return change(self._node())
        return change(self._node())
