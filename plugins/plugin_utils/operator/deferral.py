"""Why a change of the release has to wait. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...module_utils.basics.findings import Finding, finding, some
from ..cluster.nodes import Node
from . import values
from .hand_made_mig import NO_MIG
from .node_marks import MIG_MANAGER_LABEL
from .release import Plan

# The MPS control daemon runs wherever this is true, however MPS was configured, and its clients die with it.
MPS = "nvidia.com/mps.capable"


def reason(plan: Plan, nodes: Iterable[Node], busy: Collection[str], partitioned: Collection[str]) -> Finding | None:
    """`busy` names the nodes with GPU jobs, and `partitioned` those whose MIG a restarted manager would undo."""
    if partitioned:
        return deferred(
            f"{some(sorted(partitioned))} has MIG on but is labelled {NO_MIG}, which a restarted MIG manager applies",
            f"To keep its MIG, run `kubectl label --overwrite node {min(partitioned)} {MIG_MANAGER_LABEL}=false`; "
            "or roll out a layout with gpu_operator_mig_config.",
        )
    if not busy:
        return None
    jobs = f"the GPU jobs on {some(sorted(busy))}"
    if plan.edits.replaced:
        return deferred(
            f"it would replace {some(map(str, plan.edits.replaced))}, which could disturb {jobs}",
            "Put the edits that you want to keep into gpu_operator_values, and run again when the jobs have ended.",
        )
    if sharing := sorted(node.name for node in nodes if node.name in busy and node.labels.get(MPS) == "true"):
        return deferred(f"it could restart the MPS daemon that serves the GPU jobs on {some(sharing)}")
    for old in plan.values_in_effect:
        if values.disturbs_jobs(old, plan.values):
            names = some(".".join(path) for path in values.disturbing(old, plan.values)) or "MPS is configured"
            return deferred(f"these values could disturb {jobs} ({names})")
    return None


def deferred(why: str, remedy: str = "") -> Finding:
    return finding("change_deferred", f"The Operator's release was not changed: {why}.", remedy=remedy)
