"""One host's part in the rounds of maintenance."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal, finding, quote
from ...module_utils.host import system
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import FIRST_INSTALL, IMMEDIATE, REBOOT, RECONFIGURE, SAFE, Operation
from ...module_utils.pools.status import ABORTED, PoolStatus
from ..cluster import cordon
from ..maintenance import intake
from ..maintenance.intake import Wishes
from ..maintenance.kubernetes import Kubernetes
from ..maintenance.machine import HookResult, Progress, Step
from ..maintenance.policy import POWER_CYCLE
from ..maintenance.ports import INTERRUPTIONS, Scheduler
from ..maintenance.remote_host import RemoteHost
from ..maintenance.rounds import Attendance, Order
from ..maintenance.slurm import Slurm
from ..maintenance.subject import Subject
from ..pools import rollouts
from . import host_steps, options, pool_steps, preflight
from .context import Context
from .state import ROUND, HostState

PURPOSES = {"site": (), "control": (), "reboot": (REBOOT,)}
OUTDATED_BY_A_WINDOW = ("change_staged", "change_deferred")
SILENCE = ("host_unreachable", "connection_failed")


def enter(context: Context, state: HostState) -> dict[str, Any]:
    if not state.host and not state.stopped:
        preflight.survey(context, state, [])
    # A host that does not answer may be in the middle of a reboot that an earlier run began.
    silent = not state.host and bool(state.fault) and state.findings[-1].code in SILENCE
    state.attendance = Attendance(stopped=state.stopped and not silent, silent=silent)
    state.attending_since = time.time()
    return {"changed": bool(state.first_boot) and not context.apply}


def purposes(state: HostState) -> tuple[str, ...]:
    if state.first_boot or ("driver" in state.results and state.intent in ("site", "")):
        return (FIRST_INSTALL,) if state.host and state.host.system.boot_id == state.first_boot else ()
    return PURPOSES.get(state.intent, intake.EVERYTHING)


def advance(context: Context, state: HostState) -> dict[str, Any]:
    this_round = context.registered(ROUND)
    if context.host_name not in this_round["orders"]:
        return {"skipped": True}
    order = serial.load(Order, this_round["orders"][context.host_name])
    visit, before = Visit(context, state, this_round, order), state.attendance
    state.attendance = replace(before, looked_at=time.time(), cue=order.cue, silent=False, ready=False)
    try:
        progress = visit.step(fresh=not before.looked_at and not order.slot and not state.first_boot)
    except Refusal as refusal:
        cause = refusal.finding
        state.attendance.silent = cause.code in SILENCE
        state.attendance.watching_since = 0
        waiting_for = "the host to come back" if cause.code in SILENCE else f"an answer: {cause.evidence}"
        # Silence has its own deadline. Any other lasting obstacle is left to the next run.
        lasting = before.waiting_for == waiting_for and time.time() - before.waiting_since > state.policy.boot_timeout
        progress = Progress(state.operation, waiting_for, not order.slot or (lasting and cause.code not in SILENCE))
        if cause.code not in INTERRUPTIONS or (cause.code in SILENCE and not order.slot):
            progress = Progress(state.operation, finding=cause)
        elif order.overdue and state.attendance.silent:
            progress = Progress(state.operation, finding=visit.timed_out(cause.evidence))
    state.attendance.answered = order.slot.name if order.slot and visit.has_looked else before.answered
    state.attendance.offered = order.slot.name if order.slot else ""
    if order.power_cycle and not progress.finding and visit.may_power_cycle():
        progress = Progress(state.operation, "the host to come back", hook=POWER_CYCLE)
    return _record(context, state, progress, before, visit.host.changed)


def note_hook(context: Context, state: HostState) -> dict[str, Any]:
    """Keep how the user's tasks ended, for the next round."""
    failure = context.variables.get("ansible_failed_result") if context.argument == "failed" else None
    error = f"{quote(str(failure.get('stderr') or failure.get('msg') or 'no message'))}." if failure else ""
    if state.hook == POWER_CYCLE and error:
        state.findings.append(finding("hook_failed", f"{state.policy.hooks[POWER_CYCLE]} failed: {error}"))
    state.hook_result, state.attendance.looked_at = HookResult(state.hook, error), 0
    return {}


def conclude(context: Context, state: HostState) -> dict[str, Any]:
    """After the rounds: replace what was known from before the window, and store the pool's latest state."""
    if state.rebooted:
        outdated = state.health.findings if state.health else []
        state.touched, state.findings = True, [each for each in state.findings if each not in outdated]
        known = len(state.findings)
        host_steps.health(context, state)
        # The gate has let these through: they were there before the window.
        state.findings[known:] = [replace(each, severity="warning") for each in state.findings[known:]]
    status = pool_steps.status_of(context, state)
    if status and any(each.rollout for each in state.standing.agenda.requests) and (note := rollouts.halt_note(status)):
        state.findings.append(note)
    if state.standing.agenda.parked:
        state.findings.append(finding("parked_by_user", f"The reason is {quote(state.standing.agenda.parked)}."))
    own = state.standing.pool
    return pool_steps.join(context, state) if own and own.name == state.pool else {}


class Visit:
    def __init__(self, context: Context, state: HostState, this_round: Mapping[str, Any], order: Order) -> None:
        self.context, self.state, self.order = context, state, order
        self.host: RemoteHost = options.remote_host(context, state)
        self.has_looked, self.alone = False, bool(this_round["alone"])
        self.kubernetes = None
        if context.cluster and (name := this_round["nodes"].get(context.host_name)):
            prefix = context.settings["baremetal_gpu_label_prefix"]
            self.kubernetes = Kubernetes(context.cluster, name, self.host, state.policy, prefix, self.alone)

    def step(self, fresh: bool) -> Progress:
        """With `fresh`, the run's own survey is recent enough for a first look."""
        state, host, now = self.state, self.host, int(time.time())
        if not fresh or not state.host or state.hook_result or state.touched:
            host.look(with_health=self._will_need_health())
        self.has_looked = True
        if state.stopped:  # It has come back since the survey.
            state.stopped, state.findings = False, [each for each in state.findings if each.code not in SILENCE]
        operation = host.standing.operation
        if self.order.overdue and operation and (operation.phase, operation.boot_id) == (phases.REBOOTING, self._boot):
            return Progress(operation, finding=self.timed_out("it still runs the boot that it was told to end."))
        # The Node is read after the host, so a request that another run has just served is seen to be gone.
        wishes = self._wishes()
        self._adopt_stray_cordon()
        state.attendance.watching_since = state.attendance.watching_since or now
        subject = Subject(
            host, self._schedulers(), state.policy, system.boot_id(), self.alone and bool(self.kubernetes)
        )
        hook_result, state.hook_result = state.hook_result, None
        return Step(subject, wishes, self.order.slot, now, state.attendance.watching_since, hook_result).take()

    def timed_out(self, last_seen: str) -> Any:
        cycled = " and a power cycle" if self.order.slot and self.order.slot.power_cycled else ""
        return finding("reboot_timed_out", f"After {self.state.policy.boot_timeout} s{cycled}: {last_seen}")

    def may_power_cycle(self) -> bool:
        operation = self.state.operation
        if self.has_looked and not (operation and operation.phase == phases.REBOOTING):
            return False
        if not self.kubernetes or self.alone or (operation and operation.mode == IMMEDIATE):
            return True
        try:  # A host can be out of Ansible's reach and still at work.
            return self.kubernetes.is_closed_and_idle()
        except Refusal:
            return False

    @property
    def _boot(self) -> str:
        return self.host.seen.system.boot_id

    def _will_need_health(self) -> bool:
        known = self.state.operation
        if not known or known.purpose == FIRST_INSTALL:
            return False
        if known.phase == phases.WAITING:
            return known.mode == SAFE and bool(self.order.slot)
        # Only a run that knows the boot is over can tell a hung check from a hung boot.
        return known.phase == phases.VALIDATING

    def _schedulers(self) -> list[Scheduler]:
        operation = self.host.standing.operation
        under_slurm = self.host.standing.slurm or (operation and operation.served_slurm)
        return [*filter(None, [self.kubernetes]), *([Slurm(self.host)] if under_slurm else [])]

    def _wishes(self) -> Wishes:
        status, allowed = self._pool(), purposes(self.state)
        if status and self.state.intent != "reboot" and (void := self._void_tickets(status)):
            self.host.tell("amend", add=[], drop=void)
        requests = self.host.standing.agenda.requests
        on_node = self.kubernetes.requests(self.host.standing.agenda.served) if self.kubernetes else []
        return Wishes([*requests, *on_node], status.running if status else "", allowed)

    def _pool(self) -> PoolStatus | None:
        """Without a cluster, another run's pause arrives through the host's copy."""
        status, own = pool_steps.status_of(self.context, self.state), self.host.standing.pool
        newer = status and own and not self.context.has_cluster and own.uid == status.uid and own.rank > status.rank
        return own if newer else status

    def _void_tickets(self, status: PoolStatus) -> list[str]:
        standing, rollout = self.host.standing, status.rollout
        if standing.operation and standing.operation.purpose == RECONFIGURE and standing.operation.has_begun:
            return []
        alive = rollout.id if rollout and rollout.state != ABORTED else ""
        tickets = (each for each in standing.agenda.requests if each.rollout)
        return [each.id for each in tickets if each.rollout != alive or not intake.has_work(each, standing)]

    def _adopt_stray_cordon(self) -> None:
        """A reimaged host has lost the operation behind our cordon. Its node returns on evidence, like any other."""
        if not self.kubernetes or self.host.standing.operation or self.state.first_boot:
            return
        if cordon.is_for_a_window(node := self.kubernetes.node()):
            note = node.note(cordon.ANNOTATION)
            operation = Operation(note["operation"], REBOOT, note["reason"], self._boot, phases.PARKED)
            cause = "The host has no record of its node's cordon."
            self.host.store(replace(operation, turn=note.get("turn", 0), rebooted=True, parked_because=cause))


def _record(
    context: Context, state: HostState, progress: Progress, before: Attendance, changed: bool
) -> dict[str, Any]:
    attendance, now = state.attendance, time.time()
    attendance.waiting_for, attendance.patient, attendance.ready = (
        progress.waiting_for,
        progress.patient,
        progress.ready,
    )
    if changed or not before.waiting_since or progress.waiting_for != before.waiting_for:
        attendance.waiting_since = now
    state.rebooted |= bool(progress.operation and progress.operation.rebooted) or progress.served
    if state.rebooted and not state.first_boot:
        state.findings = [each for each in state.findings if each.code not in OUTDATED_BY_A_WINDOW]
    if progress.served:  # A request that came during the reboot must not pass for old news.
        attendance.cue = ""
    state.touched |= changed and bool(state.first_boot)
    if progress.finding:
        state.findings = [each for each in state.findings if each.code not in SILENCE] + [progress.finding]
        attendance.stopped = True
        state.stopped = bool(progress.operation and progress.operation.is_out) or attendance.silent
    if attendance.silent or (progress.operation and progress.operation.phase == phases.REBOOTING):
        context.remote.disconnect()
    result = {"changed": changed, "msg": f"Waiting for {progress.waiting_for}" if progress.waiting_for else ""}
    state.hook = progress.hook
    if not progress.hook:
        return result
    operation = progress.operation or Operation("", REBOOT, "", "")
    facts = {"host": context.host_name, "reason": operation.reason, "mode": operation.mode, "driver": operation.driver}
    return {**result, "hook": state.policy.hooks[progress.hook], "hook_facts": facts}
