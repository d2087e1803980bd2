"""Carrying out a component's plan. The host is called only if the plan has work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils.basics import serial, staged
from ...module_utils.basics.findings import Finding, Refusal
from ...module_utils.maintenance.host_status import Versions
from ..ansible_api.remote import checked
from ..cluster import nodes, pods
from . import survey
from .components import Component
from .context import Context
from .state import POOLS, HostState

HELD_BACK = ("change_staged", "change_deferred")


def ensure_planned(context: Context, state: HostState, component: Component) -> None:
    """A role that is used alone has had no preflight."""
    if component.name not in state.plans:
        survey.survey(context, state, [component.name])


def apply(context: Context, state: HostState, component: Component) -> dict[str, Any]:
    ensure_planned(context, state, component)
    result = checked(state.plans[component.name])
    if result.get("changed") or (component.follows_others and not state.runs_as_observed):
        result = component.apply(context, state, _agents(context))
    elif agents := _agents_in_the_way(context, state, result):
        result = component.apply(context, state, agents)
    del state.plans[component.name]
    state.note(result)
    state.results[component.name] = {name: value for name, value in result.items() if name != "diff"}
    note_staged(state, result)
    if component.in_pool:
        note_versions(state, component.name, result)
    return {name: result[name] for name in ("changed", "changes", "diff") if name in result}


def apply_if_all_unchanged(context: Context, state: HostState, rest: Sequence[Component]) -> list[str]:
    """If none of these has work, take in their plans now and name them. Each task that is spared is a fork."""
    plans = [state.plans[each.name] for each in rest]
    found = [serial.load(Finding, each) for plan in plans for each in plan.get("findings", [])]
    has_work = any(plan.get("changed") or plan.get("failed") for plan in plans)
    if has_work or not state.runs_as_observed or any(each.fatal or each.code in HELD_BACK for each in found):
        return []
    for component in rest:
        apply(context, state, component)
    return [each.name for each in rest]


def note_versions(state: HostState, name: str, result: dict[str, Any]) -> None:
    found = Versions(result["version"] or "", result["staged"] or "", result.get("module_flavour") or "")
    state.host_status = replace(state.host_status, **{name: found})  # type: ignore[arg-type]


def note_staged(state: HostState, result: dict[str, Any]) -> None:
    """A result's `staged_changes` has each change that the component stages, and None for each that it does not."""
    news = {name: each and serial.load(staged.Change, each) for name, each in result.get("staged_changes", {}).items()}
    state.host_status = replace(state.host_status, staged=staged.amended(state.host_status.staged, news))


def _agents(context: Context) -> list[str]:
    """The host takes any pod with a GPU open for a job. Only the cluster knows which are the node's own."""
    node = context.registered(POOLS).get("nodes", {}).get(context.host_name)
    try:
        return pods.agents(nodes.pods_of(context.cluster, node)) if node and context.cluster else []
    except Refusal:  # Unknown is not idle.
        return []


def _agents_in_the_way(context: Context, state: HostState, plan: dict[str, Any]) -> list[str]:
    """Return the node's own pods if nothing else has held the plan back."""
    work = state.host.workload.excusing(state.policy.excused) if state.host else None
    if not work or not work.gpu_job_pods or not any(each["code"] in HELD_BACK for each in plan.get("findings", [])):
        return []
    agents = _agents(context)
    return [] if work.excusing(agents).gpu_jobs else agents
