"""What a node served before its maintenance, and whether it serves that again."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils.basics.findings import Finding
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import FIRST_INSTALL, Operation
from ...module_utils.repair.history import RESET
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import dra, node_marks, operands, readiness, resources
from .node_marks import MIG_CONFIG, MIG_STATE
from .operands import MIG_MANAGER, VALIDATOR, Operands, Stuck

# The parts that Operation.failing_before names.
VALIDATION, OFFER, MIG = "validator", "resources", "mig"
# A validator that starts this soon after a boot may look for the driver before it is loaded.
EARLY_SECONDS = 120


@dataclass(frozen=True)
class Awaited:
    what: str = ""
    """What the node still lacks; "" once it serves."""
    hopeless: bool = False
    """Whether waiting longer is of no use."""
    code: str = "gpus_not_allocatable"
    unchecked: Finding | None = None
    inherited: bool = False
    """Whether it lacked that before its maintenance too, so that the change is not to blame."""


def note(cluster: Cluster, node: Node, operation: Operation, seen: Observation) -> Operation:
    """Add what the node offers now, and so must offer again, and what is wrong with it already."""
    served = replace(operation, served_gpus=max(operation.served_gpus, node.allocatable_gpus))
    if operation.purpose == FIRST_INSTALL or operation.rebooted:
        return served
    found = dra.observe(cluster, [node])[node.name]
    # A node that we keep the Operator off gets its validator back when it is readmitted.
    kept_off = node_marks.KEPT_OFF in node.annotations and node.labels.get(node_marks.PRESENT) == "true"
    served = replace(served, had_validator=operation.had_validator or kept_off or bool(found.of(VALIDATOR)))
    if node.allocatable_gpus < operation.served_gpus:  # Its device plugin may only be restarting.
        return served
    offered = found.pool.resources if found.pool else resources.offered(node)
    if not offered and dra.serves_by_dra(node, found, operation):  # So may its DRA plugin.
        offered = operation.served_resources
    failing = {
        VALIDATION: kept_off or _is_failing(cluster, node, seen, found),
        OFFER: bool(dra.shortfall(seen, found, None)) if found.uses_dra else not node.allocatable_gpus,
        MIG: node.labels.get(MIG_STATE) == "failed",
    }
    return replace(
        served,
        served_resources=offered,
        gpus_before=len(seen.own_gpus),
        sharing_before=resources.sharing(node, found),
        failing_before=[part for part, fails in failing.items() if fails],
    )


def before_reboot(cluster: Cluster, node: Node, operation: Operation) -> None:
    """MIG instances do not outlive a boot, but the label that vouches for them does. The manager sets it anew."""
    labelled = MIG_STATE in node.labels and operation.purpose != FIRST_INSTALL
    if labelled and operands.by_node(cluster, node.name)[node.name].of(MIG_MANAGER):
        cluster.patch(node.path, {"metadata": {"labels": {MIG_STATE: None}}})


def revive(cluster: Cluster, node: Node) -> None:
    """Undo what keeps a node that was sick from offering its GPUs."""
    if patch := node_marks.readmission(node):
        cluster.patch(node.path, patch)
    # A validator that has given up on its host never looks at it again.
    for pod in nodes.pods_on(cluster, node):
        if operands.is_unready_validator(pod):
            cluster.delete(nodes.pod_path(pod))
    # A device's taint stays until the DRA plugin restarts.
    found = dra.observe(cluster, [node])[node.name]
    if found.dra_plugin and found.pool and found.pool.tainted:
        cluster.delete(nodes.pod_path(found.dra_plugin))


def judge(cluster: Cluster, node: Node, seen: Observation, operation: Operation) -> Awaited:
    """Say what the node still lacks after its reboot. Its host has passed its own checks."""
    if not readiness.is_up(node, seen):
        return Awaited(f"Node {node.name} to be Ready")
    if operation.purpose == FIRST_INSTALL:  # The toolkit comes later, and no operand runs without it.
        return Awaited()
    found = dra.observe(cluster, [node])[node.name]
    if operation.mig_config and not operation.failure and (state := _change_layout(cluster, node, found, operation)):
        return Awaited(f"the MIG manager, whose state is {state}")
    verdict = readiness.assess(node, seen, found, operation, mig_due=operation.rebooted or operation.rung == RESET)
    if verdict.ready:
        return Awaited(unchecked=verdict.unchecked)
    why, stuck = readiness.explain(cluster, node, seen, found, verdict)
    if verdict.unvalidated:
        hopeless = _has_given_up(cluster, stuck, seen) or verdict.hopeless
        inherited = VALIDATION in operation.failing_before
        return Awaited(f"its validator: {why}", hopeless, readiness.code(verdict), inherited=inherited)
    part = MIG if node.labels.get(MIG_STATE) == "failed" else OFFER
    hopeless = False
    if verdict.by_dra and not dra.renew_plugin(cluster, found, seen, operation):
        hopeless = verdict.tainted or _has_given_up(cluster, stuck, seen)
    return Awaited(f"its GPUs: {why}", hopeless, inherited=part in operation.failing_before)


def _is_failing(cluster: Cluster, node: Node, seen: Observation, found: Operands) -> bool:
    """A validator that is only starting excuses nothing."""
    unvalidated = readiness.assess(node, seen, found).unvalidated
    stuck = operands.stuck_validator(cluster, found, seen.system.booted) if unvalidated else None
    return bool(stuck and stuck.for_good)


def _change_layout(cluster: Cluster, node: Node, found: Operands, operation: Operation) -> str:
    """Ask for the new layout, and return the MIG manager's state until it has made it."""
    state = node.labels.get(MIG_STATE, "unset")
    if node.labels.get(MIG_CONFIG) == operation.mig_config:
        return "" if state == "success" else state
    # After a boot it makes the old layout again, and its verdict on that must not be taken for one on the new.
    if MIG_CONFIG in node.labels and found.of(MIG_MANAGER) and state not in ("success", "failed"):
        return state
    cluster.patch(node.path, node_marks.mig_marks(node, operation.mig_config))
    return "unset"


def _has_given_up(cluster: Cluster, stuck: Stuck | None, seen: Observation) -> bool:
    """A validator never looks at its host again, so one that may only have looked too early is replaced."""
    if not stuck or operands.GAVE_UP_ON_HOST not in stuck.last_words or "deletionTimestamp" in stuck.pod["metadata"]:
        return False
    if operands.admitted(stuck.pod) >= seen.system.booted + EARLY_SECONDS:
        return True
    cluster.delete(nodes.pod_path(stuck.pod))
    return False
