"""Running one step of a role: finding the host's state, and deciding whether a fault fails the task."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.entry import attempt
from ...module_utils.basics.findings import Finding, Refusal
from ..reports import notes
from . import doctor, host_steps, maintenance_round, operator_step, preflight, removal, rollout, summary, whole_request
from .context import Context
from .state import HostState

HostStep = Callable[[Context, HostState], dict[str, Any]]


def _start(subjects: Sequence[str]) -> HostStep:
    """Make the first step of one of the collection's playbooks."""

    def step(context: Context, state: HostState) -> dict[str, Any]:
        preflight.refuse_inventory_targets(context)
        preflight.survey(context, state, subjects)
        return host_steps.health(context, state) if subjects == ["health"] else {}

    return step


def _observe(context: Context, state: HostState) -> dict[str, Any]:
    if not state.collecting:
        preflight.survey(context, state, [])
    return {}


FIRST_STEPS = {
    "preflight": _start(preflight.SUBJECTS),
    "preflight_driver": _start(["driver"]),
    "identify": _start([]),
    "diagnose": _start(["health"]),
}
HOST_STEPS: dict[str, HostStep] = {
    **FIRST_STEPS,
    "stage": host_steps.driver_packages,
    "take_turn": rollout.take_turn,
    "look_again": rollout.look_again,
    "uninstall": removal.uninstall,
    "observe": _observe,
    "driver": host_steps.driver,
    "maintenance": maintenance_round.advance,
    "toolkit": host_steps.toolkit,
    "containerd": host_steps.containerd,
    "health": host_steps.health,
}
FLEET_STEPS: dict[str, Callable[[Context], dict[str, Any]]] = {
    "check_request": whole_request.check,
    "operator": operator_step.operator,
    "check_rollout": lambda context: whole_request.check(context, with_operator=False) or rollout.hosts_out(context),
    "leave_cluster": removal.leave_cluster,
    "verdict": summary.verdict,
    "doctor": doctor.report,
    "summary": summary.summarise,
}


def run(step: str, context: Context) -> dict[str, Any]:
    earlier = None if step in FIRST_STEPS else HostState.registered(context.variables, context.playbook)
    state = earlier or HostState(context.playbook, collecting=step in FIRST_STEPS)
    if step in FLEET_STEPS:
        return _run_for_fleet(step, context, state.collecting)
    result: dict[str, Any] = {}
    known = len(state.findings)
    if step == "take_turn":  # A host that has stopped must still pass the word on.
        rollout.note_failures_ahead(context, state)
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
