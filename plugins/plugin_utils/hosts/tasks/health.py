"""The health gate, and the last reading of a run: no host is called ready on what an earlier run knew."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.codes.entry import WARNING
from ....module_utils.basics.findings import Finding, Refusal, finding, quote
from ...maintenance import parking
from ...pools import rollouts
from ...run import health, pool_copies
from ...run.context import Context
from ...run.state import POOLS, HostState
from . import converge


def enforce(context: Context, state: HostState, unless_gated: bool = False) -> dict[str, Any]:
    """Fail a host that is sick, or that another run is working on."""
    if unless_gated and state.gated:
        return {"skipped": True}
    result = read(context, state)
    if not state.hook:
        converge.refuse_during_maintenance(state)
        # In site.yml the driver's task says this.
        is_said = state.profile.has_summary or any(each.code in parking.CODES for each in state.findings)
        if not is_said and (parked := parking.condemned(state.host_status)):
            state.findings.append(parked)
    return result


def read(context: Context, state: HostState) -> dict[str, Any]:
    health.forget(state)
    state.gated = True
    return health.read(context, state)


def conclude(context: Context, state: HostState) -> dict[str, Any]:
    """After the rounds: replace what was known from before a maintenance, and store the pool's latest state."""
    if state.was_out or state.rebooted:
        health.forget(state)
        state.plans.pop("health", None)
        state.health_only_reports = not state.rebooted
        _report_health(context, state)
    elif not state.health and not _has_failed(context, state):
        state.health_only_reports = True
        _report_health(context, state)
    status = pool_copies.status_of(context, state)
    if (
        status
        and any(each.rollout for each in state.host_status.queue.requests)
        and (note := rollouts.halt_note(status))
    ):
        state.findings.append(note)
    if (case := state.host_status.queue.quarantine) and not any(each.code in parking.CODES for each in state.findings):
        state.findings.append(parking.quarantined(case))
    if state.host_status.queue.parked:
        state.findings.append(finding("parked_by_user", f"The reason is {quote(state.host_status.queue.parked)}."))
    own = state.host_status.pool
    return pool_copies.join(context, state) if own and own.name == state.pool else {}


def _has_failed(context: Context, state: HostState) -> bool:
    refusals = context.registered(POOLS).get("host_findings", {}).get(context.host_name, [])
    return bool(state.fault) or any(serial.load(Finding, each).fatal for each in refusals)


def _report_health(context: Context, state: HostState) -> None:
    """Nothing found here fails the run: a gate has let it through, or no gate was asked for."""
    operation = state.operation
    if operation and (operation.is_in_maintenance or "health" not in state.plans):
        return  # Its row says what it waits for.
    known = len(state.findings)
    try:
        health.read(context, state)
    except Refusal as refusal:
        evidence = f"Its health could not be read: {refusal.finding.evidence}"
        state.findings.append(finding("check_incomplete", evidence, remedy=refusal.finding.remedy))
    state.findings[known:] = [replace(each, severity=WARNING) for each in state.findings[known:]]
