"""Kubernetes behind the state machine."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils.basics.findings import Refusal
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import FIRST_INSTALL, IMMEDIATE, REPAIR, VERIFY, Operation
from ....module_utils.maintenance.quarantine import Quarantine
from ....module_utils.maintenance.request_queue import Request
from ...cluster import conditions, cordon, events, eviction, nodes, pods, quarantine_condition
from ...cluster.api import Cluster, retrying
from ...cluster.nodes import Node
from ...operator import dcgm_pods, gpu_holders, node_marks, service
from ...settings import selectors
from .. import ladder, parking
from ..policy import Policy
from ..ports import Host, Occupancy

EVENTS = {
    phases.CORDONED: ("CordonedForReboot", "Cordoned"),
    phases.CHANGING: ("Reconfiguring", "Changing packages"),
    phases.REBOOTING: ("Rebooting", "Rebooting"),
}


@dataclass
class Kubernetes:
    cluster: Cluster
    node_name: str
    host: Host
    policy: Policy
    label_prefix: str
    alone: bool
    name: str = "kubernetes"
    _known: Node | None = None
    _tenants: pods.Tenants = field(default_factory=pods.Tenants)

    def node(self, fresh: bool = False) -> Node:
        if fresh or not self._known:
            raw = self.cluster.get(f"/api/v1/nodes/{self.node_name}")
            if not raw:
                raise Refusal("node_not_found", f"Node {self.node_name} has been deleted.")
            self._known = Node(raw)
        return self._known

    def requests(self, served: Collection[str]) -> list[Request]:
        """Clear any request that a slow run has raised again after another had served it, and return the rest."""
        found = conditions.requests(self.node())
        repeated = [each.id for each in found if each.batch in served and each.batch != conditions.UNSIGNED]
        if repeated:
            self._retrying(lambda node: conditions.clear(self.cluster, node, repeated))
        return [each for each in found if each.id not in repeated]

    def vetoes(self, operation: Operation) -> list[str]:
        return vetoes(self.node(), self.policy, self.label_prefix, operation.purpose == FIRST_INSTALL)

    def occupancy(self, operation: Operation) -> Occupancy:
        holding_gpus = self.host.seen.workload.excusing(self.policy.excused).gpu_job_pods.values()
        found = pods.sort(nodes.pods_on(self.cluster, self.node()), self.policy.interruptible, holding_gpus, self.alone)
        excused, ends_jobs = [*found.evictable, *found.staying], operation.mode == IMMEDIATE
        if not operation.needs_reboot:  # Without a reboot, a pod that leaves the GPUs alone can stay.
            found.evictable = [
                each for each in found.evictable if nodes.uses_gpu(each) or pods.runtime_uid(each) in holding_gpus
            ]
        # A successor goes down with the node, like a DaemonSet's pod, unless its budget objects.
        successors = [each for each in found.evictable if pods.is_successor(each, operation.evicted)]
        protected = [] if ends_jobs else self._evict(successors, dry_run=True)
        self._tenants = pods.Tenants(
            [each for each in found.jobs if not (ends_jobs and pods.is_successor(each, operation.evicted))],
            [each for each in found.evictable if each not in successors],
        )
        jobs = [pods.describe(each) for each in self._tenants.jobs]
        return Occupancy(
            jobs,
            [f"pod {nodes.pod_name(each)} to leave" for each in self._tenants.evictable] + protected,
            [pods.runtime_uid(each) for each in excused],
            pod_jobs=jobs,
            owners=pods.owners([*self._tenants.evictable, *(self._tenants.jobs if ends_jobs else ())]),
        )

    def is_cordoned_and_idle(self) -> bool:
        found = pods.sort(nodes.pods_on(self.cluster, self.node(fresh=True)), self.policy.interruptible, (), self.alone)
        return self.node().cordoned and not found.jobs

    def note_service(self, operation: Operation) -> Operation:
        return replace(service.note(self.cluster, self.node(), operation, self.host.seen), node=self.node_name)

    def cordon(self, operation: Operation) -> None:
        self._retrying(lambda node: cordon.place(self.cluster, node, operation))

    def is_cordoned(self) -> bool:
        return self.node(fresh=True).cordoned

    def keep_cordoned(self, operation: Operation) -> None:
        """A Node that was deleted registers again with neither its cordon nor the label that it was taken out under."""
        node = self.node()
        cordon.restore(self.cluster, node, operation)
        has_marks = (
            node.host_name or self.policy.ownership_label or not lacking_label(node, self.policy, self.label_prefix)
        )
        if not has_marks and operation.purpose != FIRST_INSTALL:
            self.cluster.patch(node.path, {"metadata": {"labels": {f"{self.label_prefix}/managed": "true"}}})

    def evict(self, dry_run: bool) -> list[str]:
        # Before the cordon, a storage manager's budget always refuses.
        return self._evict(
            [each for each in self._tenants.evictable if not (dry_run and pods.is_storage_manager(each))], dry_run
        )

    def terminate(self, grace: int) -> None:
        for pod in (*self._tenants.jobs, *self._tenants.evictable):
            eviction.terminate(self.cluster, pod, grace)

    def revive(self) -> None:
        service.revive(self.cluster, self.node())

    def pause_dcgm(self) -> bool:
        return dcgm_pods.pause(self.cluster, self.node())

    def restore_dcgm(self) -> None:
        dcgm_pods.restore(self.cluster, self.node())

    def quarantine(self, case: Quarantine) -> None:
        reason, message = "NeedsReplacement" if case.needs_replacement else "Quarantined", parking.account(case)
        if quarantine_condition.put(self.cluster, self.node(fresh=True), reason, message, case.since):
            self._record(reason, f"{ladder.summary(case)}. {case.why_stopped}".strip(), True)

    def free_gpus(self, operation: Operation) -> list[str]:
        self.before_reboot(operation)  # MIG instances do not outlive a reset either.
        return gpu_holders.withdraw(self.cluster, self.node())

    def restore_gpus(self) -> None:
        gpu_holders.restore(self.cluster, self.node())

    def before_reboot(self, operation: Operation) -> None:
        service.before_reboot(self.cluster, self.node(), operation)

    def awaited(self, operation: Operation) -> service.Awaited:
        return service.judge(self.cluster, self.node(fresh=True), self.host.seen, operation)

    def uncordon(self, operation: Operation) -> None:
        # The labels change first, so that no pod is scheduled by the old ones.
        if operation.rebooted and operation.purpose != FIRST_INSTALL:
            version = self.host.host_status.loaded_package(self.host.seen)
            self.cluster.patch(self.node().path, node_marks.driver_marks(self.label_prefix, version))
        self._retrying(lambda node: cordon.lift(self.cluster, node, operation.turn))
        if not operation.parked_because:
            quarantine_condition.clear(self.cluster, self.node())

    def announce(self, before: Operation | None, after: Operation | None) -> None:
        if event := _event(before, after):
            self._record(*event)

    def conclude(self, operation: Operation) -> None:
        self._retrying(lambda node: conditions.clear(self.cluster, node, operation.requests))

    def _record(self, reason: str, message: str, warning: bool) -> None:
        events.record(self.cluster, self.node().raw | {"apiVersion": "v1", "kind": "Node"}, reason, message, warning)

    def _evict(self, leaving: list[pods.Pod], dry_run: bool) -> list[str]:
        return list(filter(None, (eviction.evict(self.cluster, each, dry_run) for each in leaving)))

    def _retrying(self, change: Callable[[Node], Any]) -> None:
        retrying(lambda: change(self.node(fresh=True)))


def vetoes(node: Node, policy: Policy, label_prefix: str, first_install: bool = False) -> list[str]:
    reasons = []
    # The default label comes later in a host's first run.
    if (policy.ownership_label or not first_install) and (label := lacking_label(node, policy, label_prefix)):
        reasons.append(f"Node {node.name} lacks the ownership label {label}")
    if node.is_control_plane and (first_install or not policy.control_plane):
        reasons.append("it is a control-plane node, and gpu_maintenance_control_plane does not apply")
    return reasons


def lacking_label(node: Node, policy: Policy, label_prefix: str) -> str:
    label = policy.ownership_label or f"{label_prefix}/managed=true"
    return "" if selectors.matches(label, node.labels) else label


def _event(before: Operation | None, after: Operation | None) -> tuple[str, str, bool] | None:
    if not after:
        return _last_event(before) if before else None
    if after.purpose == REPAIR:
        return _repair_event(before, after)
    if not before or (before.id, before.reason) != (after.id, after.reason):
        return (
            "VerificationRequested" if after.purpose == VERIFY else "RebootRequested",
            f"{after.reason} ({after.mode} mode)",
            False,
        )
    if before.phase == after.phase:
        return None
    if after.phase == phases.PARKED:
        return "Parked", after.parked_because, True
    if (after.purpose, after.phase) == (VERIFY, phases.CORDONED):
        return "CordonedForVerification", f"Cordoned: {after.reason}", False
    return (
        (EVENTS[after.phase][0], f"{EVENTS[after.phase][1]}: {after.reason}", False) if after.phase in EVENTS else None
    )


def _repair_event(before: Operation | None, after: Operation) -> tuple[str, str, bool] | None:
    if not before or before.phase == after.phase:
        return None
    if after.phase in (phases.CHANGING, phases.REBOOTING):
        return "Repairing", f"Going to {after.reason}.", False
    has_failed = (before.phase, after.phase) == (phases.VALIDATING, phases.PARKED)
    return ("RepairFailed", after.parked_because, True) if has_failed else None


def _last_event(operation: Operation) -> tuple[str, str, bool]:
    if operation.quarantined and not operation.parked_because:
        return "QuarantineLifted", parking.lifted(operation).evidence, False
    if operation.purpose == VERIFY:
        status = operation.verdict.status if operation.verdict else "not run"
        return "VerificationEnded", f"{operation.reason}: {status}", False
    if operation.refusal:
        return "RebootFailed", f"{operation.reason}: {operation.refusal.evidence}", True
    if operation.failure:
        return "ConfigurationRestored", operation.failure, True
    return ("RebootCompleted" if operation.rebooted else "RebootCancelled"), operation.reason, False
