"""Running one step of a role: finding the host's state, and deciding whether a fault fails the task."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.entry import attempt
from ...module_utils.basics.findings import Finding, Refusal
from ..hosts.tasks import converge, health, uninstall
from ..maintenance.tasks import advance, control, coordinate, request
from ..operator.tasks import install, labels
from ..pools.tasks import configuration, rollout
from ..reports import notes
from ..reports.tasks import doctor, planning, summary
from . import peers, survey
from .context import Context
from .state import CHECK, ROUND, HostState

HostStep = Callable[[Context, HostState], dict[str, Any]]


def _start(context: Context, state: HostState) -> dict[str, Any]:
    survey.start(context, state)
    if state.intent == "doctor" or (state.intent == "reconcile" and not state.health_only_reports):
        converge.health(context, state)
    return request.wish(context, state) if state.intent in ("reboot", "reconcile") else {}


def _observe(context: Context, state: HostState) -> dict[str, Any]:
    if not state.collecting:
        survey.survey(context, state, [])
    return {}


def _declare(context: Context, state: HostState) -> dict[str, Any]:
    survey.survey_with_pool(context, state, survey.PACKAGES)
    return {}


HOST_STEPS: dict[str, HostStep] = {
    "start": _start,
    "observe": _observe,
    "declare": _declare,
    "try": configuration.try_configuration,
    "join": configuration.join,
    "driver": converge.driver,
    "toolkit": partial(converge.packages, subject="toolkit"),
    "containerd": converge.containerd,
    "slurm": converge.slurm,
    "health": converge.health,
    "stage": rollout.stage,
    "plan_updates": rollout.plan_updates,
    "queue": rollout.queue,
    "take_request": request.take_request,
    "enter": advance.enter,
    "advance": advance.advance,
    "note_hook": advance.note_hook,
    "conclude": health.conclude,
    "control_host": control.on_host,
    "uninstall": uninstall.uninstall,
}
# A host that did not answer at first may be rebooting, and these go on looking for it.
PERSISTENT = ("enter", "advance", "note_hook")
FLEET_STEPS: dict[str, Callable[[Context], dict[str, Any]]] = {
    "find_peers": peers.find,
    "visit_peer": peers.visit,
    "settle": configuration.settle,
    "commit": configuration.commit,
    "raise_requests": request.raise_requests,
    "start_rollout": rollout.start,
    "dispatch": coordinate.dispatch,
    "control": control.on_cluster,
    "operator": install.operator,
    "labels": labels.repair,
    "leave_cluster": uninstall.leave_cluster,
    "plan": planning.report,
    "doctor": doctor.report,
    "verdict": summary.verdict,
    "summary": summary.summarise,
}
LOADS_HOOKS = {
    **dict.fromkeys(("plan", "rollout", "rollback"), "settle"),
    **dict.fromkeys(("reboot", "reconcile"), "raise_requests"),
    "": "dispatch",
}
# When these fail, the hosts' own results are still worth a report.
REPORTED_LATER = ("operator", "labels", "dispatch")


def run(step: str, context: Context) -> dict[str, Any]:
    if step == "start":
        state = HostState(context.playbook, intent=context.argument)
    else:
        state = HostState.registered(context.variables, context.playbook) or HostState(context.playbook)
    if step in FLEET_STEPS:
        return {**_run_for_fleet(step, context, state.intent), "playbook": context.playbook}
    result: dict[str, Any] = {}
    known = list(state.findings)
    try:
        if step != "start" and context.host_name in context.registered(CHECK).get("aliases", ()):
            result = {"skipped": True}
        elif not state.stopped or step in PERSISTENT:
            result = HOST_STEPS[step](context, state)
    except Refusal as refusal:
        state.stop(refusal.finding)
    if not state.collecting:
        result |= _speak_up({context.host_name: [each for each in state.findings if each not in known]})
    return result if result.get("failed") else {**result, "state": serial.dump(state)}


def _run_for_fleet(step: str, context: Context, intent: str) -> dict[str, Any]:
    def work() -> dict[str, Any]:
        _load_hooks(step, context, intent)
        return FLEET_STEPS[step](context)

    result, collecting = attempt(work), bool(intent)
    if result.get("failed"):
        return {**result, "failed": False, "msg": "", "done": True} if collecting and step in REPORTED_LATER else result
    if collecting:
        return result
    found = {"cluster": result.get("findings", []), **result.get("host_findings", {})}
    return result | _speak_up({name: [serial.load(Finding, each) for each in causes] for name, causes in found.items()})


def _load_hooks(step: str, context: Context, intent: str) -> None:
    """Once in a run, before anything is requested or cordoned. A first install runs no hook."""
    if step == LOADS_HOOKS.get(intent) and (step != "dispatch" or context.registered(ROUND).get("done", True)):
        fleet = reversed(context.fleet().items())
        context.load_hooks(
            {path: name for name, state in fleet if not state.first_boot for path in state.policy.hooks.values()}
        )


def _speak_up(findings: dict[str, list[Finding]]) -> dict[str, Any]:
    """Outside the collection's playbooks no report follows, so a role reports for itself."""
    everything = [each for causes in findings.values() for each in causes]
    if not everything:
        return {}
    text = "\n".join(notes.grouped(findings))
    verdict = {"failed": True, "msg": text} if any(each.fatal for each in everything) else {"report": text}
    return {**verdict, "findings": serial.dump(everything)}
