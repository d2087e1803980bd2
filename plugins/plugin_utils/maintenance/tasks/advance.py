"""One host's part in the rounds of maintenance."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, Refusal, finding, quote
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import REBOOT, RECONFIGURE, Operation
from ...ansible_api import scratch
from ...run import survey, variable_checks
from ...run.context import Context
from ...run.state import ROUND, HostState
from .. import waits
from ..machine import HookResult, Progress
from ..planner import Order, PollState
from ..policy import POWER_CYCLE
from ..ports import INTERRUPTIONS
from ..waits import Wait
from . import power
from .polling import SILENCE, Poll, purposes

OUTDATED_BY_MAINTENANCE = ("change_staged", "change_deferred")


def enter(context: Context, state: HostState) -> dict[str, Any]:
    if not state.host and not state.stopped:
        survey.survey(context, state, [])
    if not state.profile.has_summary:
        state.findings += variable_checks.misspelt_guards(context)
        if not state.only_first_install:
            variable_checks.refuse_slices_without_cluster(context)
    # A host that does not answer may be in the middle of a reboot that an earlier run began.
    silent = not state.host and bool(state.fault) and state.findings[-1].code in SILENCE
    state.poll_state = PollState(stopped=state.stopped and not silent, silent=silent)
    state.polling_since = time.time()
    if context.apply:
        return {"changed": False}
    state.would_reboot |= _is_due_for_a_reboot(state)
    told = state.would_reboot and not state.profile.has_summary
    return {"changed": bool(state.first_boot), **({"report": f"Would reboot: {context.host_name}."} if told else {})}


def _is_due_for_a_reboot(state: HostState) -> bool:
    """Judge by the host's record. The tasks that raise new requests speak for those."""
    operation, pool, allowed = state.operation, state.host_status.pool, purposes(state)
    if operation and operation.is_in_maintenance and operation.needs_reboot:
        return not operation.rebooted and operation.phase not in (phases.REBOOTING, phases.VALIDATING)
    if state.first_boot or state.host_status.queue.parked:
        return bool(state.first_boot)
    return any(
        RECONFIGURE in allowed and bool(pool and pool.running == each.rollout) if each.rollout else REBOOT in allowed
        for each in state.host_status.queue.requests
    )


def advance(context: Context, state: HostState) -> dict[str, Any]:
    this_round = context.registered(ROUND)
    if context.host_name not in this_round["orders"]:
        return {"skipped": True}
    order = serial.load(Order, this_round["orders"][context.host_name])
    poll, before = Poll(context, state, this_round, order), state.poll_state
    state.poll_state = replace(before, polled_at=time.time(), cue=order.cue, silent=False)
    state.was_out |= bool(order.slot or (state.operation and state.operation.is_out))
    try:
        progress = poll.step(fresh=not before.polled_at and not order.slot and not state.first_boot)
    except Refusal as refusal:
        state.poll_state.silent, state.poll_state.watching_since = refusal.finding.code in SILENCE, 0
        progress = _interrupted(poll, refusal.finding, before)
    if poll.has_polled:  # A slot must not go on the word of a record that may have been lost.
        state.poll_state.answered = order.slot.name if order.slot and poll.is_accounted_for else ""
    state.poll_state.offered = order.slot.name if order.slot else ""
    progress = power.tend(poll, progress)
    result = _record(context, state, progress, before, poll.host.changed or poll.power.changed)
    return result if progress.hook else result | power.for_keepers(poll)


def record_hook(context: Context, state: HostState, failed: bool = False) -> dict[str, Any]:
    """Keep how the user's tasks ended, for the next round."""
    error = _hook_error(context.variables.get("ansible_failed_result")) if failed else ""
    if state.hook == POWER_CYCLE and error:
        state.findings.append(finding("hook_failed", f"{state.policy.hooks[POWER_CYCLE]} failed: {error}"))
    state.hook_result, state.poll_state.polled_at, state.hook = HookResult(state.hook, error), 0, ""
    return {}


def _hook_error(failure: Mapping[str, Any] | None) -> str:
    # A failed include leaves no result, so Ansible may still hold that of an earlier task which has been rescued.
    if not failure or (isinstance(failure.get("state"), str) and not scratch.get(failure["state"])):
        return "Ansible could not include a file or role; its error is above."
    own = failure.get("findings") or [{}]
    return own[0].get("evidence") or f"{quote(str(failure.get('stderr') or failure.get('msg') or 'no message'))}."


def _interrupted(poll: Poll, cause: Finding, before: PollState) -> Progress:
    state, order, silent = poll.state, poll.order, cause.code in SILENCE
    if cause.code not in INTERRUPTIONS or (silent and not order.slot):
        return Progress(state.operation, finding=cause)
    if silent and order.overdue:
        return Progress(state.operation, finding=poll.timed_out(cause.evidence))
    if silent:
        return Progress(state.operation, waits.SILENT_HOST)
    # Silence has its own deadline. Any other lasting obstacle is left to the next run.
    wait = Wait(f"an answer: {cause.evidence}", cause.remedy, code=cause.code)
    same = wait.continues(before.waiting_for)
    lasting = same and (before.patient or time.time() - before.waiting_since > state.policy.boot_timeout)
    return Progress(state.operation, replace(wait, patient=lasting or not order.slot))


def _record(context: Context, state: HostState, progress: Progress, before: PollState, changed: bool) -> dict[str, Any]:
    poll_state, now = state.poll_state, time.time()
    poll_state.waiting_for = progress.waiting_for
    same = progress.waiting_for.continues(before.waiting_for) if progress.waiting_for else not before.waiting_for
    if changed or not before.waiting_since or not same:
        poll_state.waiting_since = now
    state.rebooted |= bool(progress.operation and progress.operation.rebooted) or progress.served
    if state.rebooted and not state.first_boot:
        state.findings = [each for each in state.findings if each.code not in OUTDATED_BY_MAINTENANCE]
    if progress.served:  # A request that came during the reboot must not pass for old news.
        poll_state.cue = ""
    state.touched |= changed and bool(state.first_boot)
    if progress.finding:
        state.findings = [each for each in state.findings if each.code not in SILENCE] + [progress.finding]
        poll_state.stopped = True
        state.stopped = bool(progress.operation and progress.operation.is_out) or poll_state.silent
    if poll_state.silent or (progress.operation and progress.operation.phase == phases.REBOOTING):
        context.remote.disconnect()
    result = {"changed": changed, "msg": f"Waiting for {_blocker(poll_state)}" if progress.waiting_for else ""}
    state.hook = progress.hook
    if not progress.hook:
        return result
    operation = progress.operation or Operation("", REBOOT, "", "")
    facts = {"host": context.host_name, "reason": operation.reason, "mode": operation.mode, "driver": operation.driver}
    return {**result, "hook": state.policy.hooks[progress.hook], "hook_facts": facts}


def _blocker(poll_state: PollState) -> str:
    return poll_state.waiting_for.blocker if poll_state.waiting_for else ""
