"""The real host and the real schedulers behind the state machine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...module_utils.basics import serial, versions
from ...module_utils.basics.findings import Finding, Refusal, some
from ...module_utils.health.assess import Health
from ...module_utils.host import system
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance import reboot
from ...module_utils.maintenance.operation import RETURNED, Operation
from ...module_utils.maintenance.reboot import Permission
from ...module_utils.maintenance.serve import APPLY_STAGED, RESTORE
from ..basics.remote import Remote
from ..cluster import cordon, nodes
from ..cluster.api import Cluster, Conflict
from ..cluster.nodes import Node
from ..operator import node_marks


class RemoteHost:
    def __init__(
        self,
        remote: Remote,
        scheduler_asked: bool,
        driver: tuple[dict[str, Any], dict[str, str]],
        health: dict[str, Any],
    ) -> None:
        self._remote, self._health = remote, health
        self._driver = dict(zip(("driver", "secrets"), driver, strict=True))
        # A container on the host shares its boot ID, so an AWX job on a GPU node is recognised too.
        self._permission = Permission(system.boot_id(), scheduler_asked)
        self.stored: Operation | None = None
        self.booting = self.changed = False

    def observe(self) -> Observation:
        answer = self._remote.call("host_operation", {})
        self.stored = serial.load(Operation, answer["operation"]) if answer["operation"] else None
        self.booting = answer["booting"]
        return serial.load(Observation, answer["host"])

    def objections(self, seen: Observation) -> list[str]:
        return reboot.objections(seen, self._permission)

    def faults(self) -> list[Finding]:
        health = serial.load(Health, self._remote.call("gpu_health_info", self._health))
        return [each for each in health.findings if each.fatal]

    def store(self, operation: Operation) -> None:
        if operation != self.stored and (self.stored or operation.phase != RETURNED):
            self._store(operation, {})

    def change(self, operation: Operation) -> None:
        self._store(operation, {"driver_task": RESTORE if operation.failure else APPLY_STAGED, **self._driver})

    def reboot(self, operation: Operation) -> None:
        # The boot is part of the name, since a restore is the same operation's second reboot.
        request = {"request_id": f"{operation.id}/{operation.boot_id}", "reason": operation.reason}
        self._store(operation, {"reboot": {**request, "permission": self._permission}})

    def call_driver_task(self, task: str) -> None:
        self._remote.call("host_operation", {"driver_task": task, **self._driver})

    def _store(self, operation: Operation, work: dict[str, Any]) -> None:
        self._remote.call("host_operation", serial.dump({"store": operation, "replacing": self.stored, **work}))
        self.stored, self.changed = operation, True


class NoScheduler:
    """For a run that names no cluster. The host itself objects if a scheduler runs on it."""

    def jobs(self, seen: Observation) -> list[str]:
        return []

    def close(self, seen: Observation, operation: Operation) -> None:
        pass

    def reopen(self, seen: Observation, operation: Operation) -> None:
        pass

    def is_back(self, seen: Observation, operation: Operation) -> bool:
        return True


class Kubernetes:
    def __init__(self, cluster: Cluster, node_name: str, label_prefix: str) -> None:
        self._cluster, self._node_name, self._label_prefix = cluster, node_name, label_prefix

    def jobs(self, seen: Observation) -> list[str]:
        node = self._node()
        if node.is_control_plane:
            return ["it is a control-plane node"]
        pods = [nodes.pod_name(pod) for pod in nodes.pods_on(self._cluster, node) if not nodes.belongs_to_node(pod)]
        return [f"it runs pod {some(pods)}"] if pods else []

    def close(self, seen: Observation, operation: Operation) -> None:
        self._retrying(lambda node: cordon.place(self._cluster, node, operation))

    def reopen(self, seen: Observation, operation: Operation) -> None:
        # The label changes first, so that no pod is scheduled by the old one.
        if seen.loaded and operation.driver and seen.loaded.version == versions.upstream(operation.driver):
            self._cluster.patch(self._node().path, node_marks.driver_marks(self._label_prefix, operation.driver))
        self._retrying(lambda node: cordon.lift(self._cluster, node))

    def is_back(self, seen: Observation, operation: Operation) -> bool:
        node = self._node()
        if operation.mig_config and not operation.failure:
            if node.labels.get(node_marks.MIG_CONFIG) != operation.mig_config:
                node = Node(self._cluster.patch(node.path, node_marks.mig_marks(operation.mig_config)))
            if node.labels.get(node_marks.MIG_STATE) != "success":
                return False
        serves = node.allocatable_gpus > 0 or not operation.served_gpus
        return serves and node.ready and node.identity == (seen.system.uuid, seen.system.boot_id)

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
