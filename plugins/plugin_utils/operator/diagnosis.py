"""Adding what the cluster sees of a host to what the host says of itself."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.health.assess import Health
from ...module_utils.host.observation import Observation
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import node_marks, readiness
from .operands import Operands


def symptoms(
    cluster: Cluster, node: Node, host: Observation, found: Operands, expects_operator: bool = True
) -> list[Finding]:
    """Judge a node as it is now, without waiting."""
    # Neither kind of DRA driver follows the operands label.
    label = node_marks.DRA_DRIVER_LABEL if found.uses_dra else node_marks.OPERANDS
    if node.labels.get(label) == "false" and not readiness.offers(node, host, found):
        remedy = (
            "Run site.yml once the host is healthy."
            if node_marks.KEPT_OFF in node.annotations
            else "Set that label to true."
            if found.uses_dra
            else "Remove that label."
        )
        return [finding("gpus_not_allocatable", f"Node {node.name} has {label}=false.", remedy=remedy)]
    verdict = readiness.assess(node, host, found)
    unchecked = [verdict.unchecked] if verdict.unchecked else []
    if verdict.ready or (unchecked and not expects_operator and not found.pods):
        return unchecked
    why, stuck = readiness.explain(cluster, node, host, found, verdict)
    remedy = readiness.next_step(verdict, found, stuck)
    short = [finding("gpus_not_allocatable", f"{why}.", remedy=remedy)] if verdict.short else []
    if verdict.unvalidated and stuck and stuck.for_good:
        cause = finding("validator_stuck", f"{stuck.describe()}.", remedy=readiness.remedy(stuck))
        return [replace(cause, consequences=short)]
    return short or [finding("validator_pending", f"{why}."), *unchecked]


def tie(health: Health, seen_by_cluster: list[Finding], node: Node) -> list[Finding]:
    """Fold the cluster's symptoms under the host finding that stops the validator, or keeps the Operator off."""
    stage = health.stalls_validator
    kept_off = bool(seen_by_cluster) and node.labels.get(node_marks.OPERANDS) == "false"
    cause = next(
        (each for each in health.findings if (each.code == stage.cause if stage else kept_off and each.fatal)), None
    )
    if not cause:
        return sorted([*health.findings, *seen_by_cluster], key=lambda each: not each.fatal)
    flat = [one for each in seen_by_cluster for one in (replace(each, consequences=[]), *each.consequences)]
    return [
        replace(each, consequences=[*each.consequences, *flat]) if each is cause else each for each in health.findings
    ]
