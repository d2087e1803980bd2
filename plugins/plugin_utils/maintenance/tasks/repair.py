"""Asking for a quarantine: for the hosts that reconcile.yml finds sick, and for the one that control.yml names."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal, finding, quote
from ....module_utils.maintenance.operation import SAFE, VerifyRequest
from ...run import options, survey, triage, variable_checks
from ...run.context import Context
from ...run.membership import nodes_of
from ...run.state import POOLS, HostState
from .. import ladder
from ..intake import ON_FINDINGS, ON_REQUEST
from ..phases import quarantine
from ..remote_host import RemoteHost


def follow_triage(context: Context, state: HostState) -> None:
    decided = serial.load(triage.Triage, context.registered(POOLS).get("triage", {}))
    opens, state.repair_halted = context.host_name in decided.to_quarantine, context.host_name in decided.halted
    state.quarantines = ON_FINDINGS if opens else ""
    if not context.apply and "triage" in context.registered(POOLS):
        state.would_repair = triage.forecast(state, opens, state.repair_halted)


def test_new_cards(context: Context, state: HostState) -> bool:
    """With repair on, ask once for the test of a card that someone has fitted. A quarantine ends with its own."""
    status = state.host_status
    tested = status.queue.verdict.measurement.at if status.queue.verdict else 0
    has_new = any(each.untested and each.first_seen > tested for each in status.gpu_history.fitted)
    is_free = not (state.operation or state.quarantines or status.queue.test or status.queue.parked)
    if not (has_new and is_free and state.policy.repair and state.policy.test_level and state.profile.is_scheduled):
        return False
    if context.apply:
        test = VerifyRequest(
            uuid.uuid4().hex[:12], SAFE, "test its new GPU", state.policy.test_level, state.policy.burn_in
        )
        options.remote_host(context, state).tell("request_test", test=test)
    return True


def request(context: Context, state: HostState) -> dict[str, Any]:
    """The user's word needs no opt-in, and outranks the breaker and the cap."""
    if guards := variable_checks.misspelt_guards(context):
        raise Refusal.of(guards[0])
    survey.survey(context, state, [survey.HEALTH])
    status, operation = state.host_status, state.operation
    if status.queue.parked:
        return {}  # The summary says so.
    if not status.queue.quarantine:
        if operation and operation.is_in_maintenance:
            raise Refusal("in_maintenance", f"Its operation to {operation.reason} is at {operation.phase}.")
        if not ladder.calls_for_quarantine(found := triage.causes(state), status):
            seen = f"No repair cures {quote(found[0].evidence)}." if found else "No check has found a fatal fault."
            state.findings.append(finding("nothing_to_repair", seen, remedy=found[0].remedy if found else ""))
            return {}
        node = nodes_of(context.nodes(), {context.host_name: state}).get(context.host_name)
        if cause := triage.obstacle(context, state, node):
            raise Refusal("reboot_refused", cause.evidence, remedy=cause.remedy)
    state.quarantines, state.repairs_on_request = ON_REQUEST, True
    if not context.apply:
        state.would_repair = triage.forecast(state, opens=True, on_request=True)
    return {"changed": True}


def release(host: RemoteHost) -> None:
    """The user vouches for a new part. The checks still have their say, and a fault starts the ladder again."""
    case, operation = host.host_status.queue.quarantine, host.host_status.operation
    if case and operation and not operation.is_in_maintenance:
        released = replace(operation, returns_once_fit=True, condemned=False)
        host.quarantine(replace(quarantine.afresh(case, int(time.time())), requested_mode=""), released)
