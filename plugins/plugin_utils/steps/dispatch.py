"""Running one step of a role: finding the host's state, and deciding whether a fault fails the task."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.entry import attempt
from ...module_utils.basics.findings import Finding, Refusal
from ..reports import notes
from . import cluster_steps, doctor, host_steps, maintenance_round, preflight, summary
from .context import Context
from .state import HostState


def _preflight(context: Context, state: HostState) -> dict[str, Any]:
    state.collecting = True
    preflight.refuse_inventory_targets(context)
    preflight.survey(context, state, preflight.SUBJECTS)
    return {}


def _diagnose(context: Context, state: HostState) -> dict[str, Any]:
    state.collecting = True
    preflight.refuse_inventory_targets(context)
    return host_steps.health(context, state)


def _observe(context: Context, state: HostState) -> dict[str, Any]:
    if not state.host or (state.touched and context.apply and not state.collecting):
        preflight.survey(context, state, [])
    return {}


HOST_STEPS: dict[str, Callable[[Context, HostState], dict[str, Any]]] = {
    "preflight": _preflight,
    "diagnose": _diagnose,
    "observe": _observe,
    "driver": host_steps.driver,
    "maintenance": maintenance_round.advance,
    "toolkit": host_steps.toolkit,
    "containerd": host_steps.containerd,
    "health": host_steps.health,
}
FLEET_STEPS: dict[str, Callable[[Context], dict[str, Any]]] = {
    "check_request": cluster_steps.check_request,
    "operator": cluster_steps.operator,
    "doctor": doctor.report,
    "summary": summary.summarise,
}


def run(step: str, context: Context) -> dict[str, Any]:
    state = HostState.registered(context.variables, context.play) or HostState(context.play)
    if step in FLEET_STEPS:
        return _run_for_fleet(step, context, state.collecting)
    result: dict[str, Any] = {}
    known = len(state.findings)
    try:
        if not state.stopped:
            result = HOST_STEPS[step](context, state)
    except Refusal as refusal:
        state.stop(refusal.finding)
    if not state.collecting:
        result |= _speak_up({context.host_name: state.findings[known:]})
    return result if result.get("failed") else {**result, "state": serial.dump(state)}


def _run_for_fleet(step: str, context: Context, collecting: bool) -> dict[str, Any]:
    result = attempt(lambda: FLEET_STEPS[step](context))
    if step != "operator":
        return result
    if collecting:
        return {**result, "failed": False, "msg": ""} if result.get("failed") else result
    found = {"cluster": result.get("findings", []), **result.get("host_findings", {})}
    return result | _speak_up({name: [serial.load(Finding, each) for each in causes] for name, causes in found.items()})


def _speak_up(findings: dict[str, list[Finding]]) -> dict[str, Any]:
    """Outside the collection's playbooks no report follows, so a role reports for itself."""
    everything = [each for causes in findings.values() for each in causes]
    if not everything:
        return {}
    text = "\n".join(notes.grouped(findings))
    verdict = {"failed": True, "msg": text} if any(each.fatal for each in everything) else {"report": text}
    return {**verdict, "findings": serial.dump(everything)}
