"""The last part of preflight, which runs once for all hosts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from ...module_utils.basics.findings import Finding, some
from ..cluster import helm as helm_module
from ..operator import release
from ..reports import notes
from .context import Context
from .membership import match, shared_cluster
from .state import HostState


def refusals(
    context: Context,
    fleet: Mapping[str, HostState],
    with_operator: bool = False,
    lenient: bool = False,
    needs_nodes: Literal["all", "any", "none"] = "all",
) -> dict[str, list[Finding]]:
    """Return what stops the whole run. With `lenient`, of the hosts' faults only a bad variable does.

    `needs_nodes` says how many hosts must have a Node. One deleted Node must not keep the others' maintenance from
    being finished, and the summary names it.
    """
    found = {
        name: [fault]
        for name, state in fleet.items()
        if (fault := state.fault) and (fault.code == "invalid_setting" if lenient else fault.code != "host_unreachable")
    }
    # With a node to finish the run goes on, and takes no other.
    if not any(not state.host or _is_out(state) for state in fleet.values()):
        found = {name: state.misspelt_guards for name, state in fleet.items() if state.misspelt_guards} | found
    # An Operator's own driver looks like half a driver from the host, so the cluster is asked first then.
    if all(causes[0].code == "driver_foreign" for causes in found.values()) and (
        cluster := shared_cluster(context, fleet)
    ):
        matched, unmatched = match(cluster, fleet, context.nodes())
        if needs_nodes == "all" or (needs_nodes == "any" and not matched):
            found |= {name: [cause] for name, cause in unmatched.items() if cause.fatal and not _is_out(fleet[name])}
        if with_operator and context.settings["gpu_operator_enabled"]:
            with helm_module.for_cluster(cluster) as helm:
                drivers = {name: _planned_driver(fleet[name]) for name in matched}
                release.plan(cluster, helm, context.settings.of("gpu_operator"), matched.values(), drivers)
    return found


def refusal_for(found: Mapping[str, list[Finding]]) -> dict[str, Any]:
    """The next task fails these hosts. A failure of this one, which runs once, would blame the first host."""
    if not found:
        return {}
    refused = {
        name: f"{some(dict.fromkeys(each.code for each in causes))}: see above. No host was changed."
        for name, causes in found.items()
    }
    return {"refused": refused, "report": "\n".join(notes.grouped(found))}


def _planned_driver(state: HostState) -> str:
    plan = state.plans.get("driver", {})
    return plan.get("staged") or plan.get("version") or state.loaded_package or ""


def _is_out(state: HostState) -> bool:
    return bool(state.operation and state.operation.is_out)
