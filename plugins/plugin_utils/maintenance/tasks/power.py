"""A poll's part in a power cycle. It goes on whether or not the host answers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal, finding, some
from ...cluster import ledger
from ...power.cycle import POWERING_ON, WITHHELD, Cycle
from ...run.context import Context
from ...run.state import KEPT
from .. import waits
from ..machine import Progress
from ..policy import POWER_CYCLE
from ..power_switch import PASSING, WAITS
from ..slots import Slot
from .polling import Poll


def tend(poll: Poll, progress: Progress) -> Progress:
    """Follow up on a poll: go on with a cycle, or give a silent host its one."""
    switch, cycle = poll.power, poll.power.cycle
    if cycle and cycle.is_under_way:
        if poll.has_polled and poll.boot_id != cycle.boot_id:
            switch.end()
        elif poll.order.slot and cycle.stage == poll.stage_at_first:
            progress = _go_on(poll, cycle, progress)
    elif poll.order.power_cycle and not progress.finding and poll.may_power_cycle():
        progress = _for_silence(poll)
    poll.state.poll_state.cycle = switch.cycle
    poll.state.findings += [each for each in switch.findings if each not in poll.state.findings]
    return progress


def for_keepers(poll: Poll) -> dict[str, Any]:
    """Return what the role is to leave with other hosts, before the next round."""
    slot, cycle = poll.order.slot, poll.power.cycle
    if not slot or not cycle or not cycle.keepers or _is_kept(poll.context, slot, cycle):
        return {}
    # A slot that this round has granted does not have the host's identity yet.
    kept = replace(slot, identity=poll.power.identity, cycle=cycle, power_cycled=True)
    return {"keepers": cycle.keepers, "slot": serial.dump(kept)}


def keep(context: Context, slot: dict[str, Any]) -> dict[str, Any]:
    """Store another host's slot on the host that this task is delegated to, or remove it once its cycle has ended."""
    kept = serial.load(Slot, slot)
    if not context.apply or not kept.cycle:
        return {}
    try:
        arguments = {"slot": slot, "ended": not kept.cycle.is_under_way}
        context.remote.call("host_operation", {"task": "keep_slot", "arguments": arguments, "patience": 5})
    except Refusal as refusal:
        return {"msg": refusal.finding.evidence}
    return {"changed": True, "kept": f"{kept.name}/{kept.cycle.stage}"}


def _is_kept(context: Context, slot: Slot, cycle: Cycle) -> bool:
    answers = context.variables.get(KEPT, {}).get("results", [])
    return any(each.get("kept") == f"{slot.name}/{cycle.stage}" for each in answers)


def _for_silence(poll: Poll) -> Progress:
    switch, operation, policy = poll.power, poll.state.operation, poll.state.policy
    by_hook, boot_id = POWER_CYCLE in policy.hooks, poll.boot_id if poll.state.host else ""
    try:
        if cause := switch.update_in_the_way(by_hook):
            raise Refusal.of(cause)
        if by_hook:
            return Progress(operation, waits.SILENT_HOST, hook=POWER_CYCLE)
        seen = switch.describe()
        _refuse_unless_idle(poll)
        switch.begin(boot_id, os_runs=poll.has_polled, must_be_cold=False)
    except Refusal as refusal:
        switch.note(WITHHELD, boot_id)
        switch.findings.append(refusal.finding)
        return Progress(operation, finding=poll.timed_out("its power was not cycled."))
    switch.findings.append(finding("silent_host_cycled", f"It was not back after {policy.boot_timeout} s. {seen}"))
    return Progress(operation, waits.SILENT_HOST)


def _go_on(poll: Poll, cycle: Cycle, progress: Progress) -> Progress:
    switch, operation, wait = poll.power, poll.state.operation, None
    try:
        switch.advance(cycle, poll.has_polled, lambda: _refuse_unless_due(poll, cycle))
    except Refusal as refusal:
        cause = refusal.finding
        # A host that answers may yet go off, on a request that a killed run sent.
        if not switch.is_late and (poll.has_polled or cause.code in PASSING):
            wait = waits.Wait(f"its power cycle: {cause.evidence}", cause.remedy, code=cause.code)
        elif poll.has_polled:
            switch.end(cause)
            return replace(progress, waiting_for=progress.waiting_for or waits.SHUTDOWN)
        elif cycle.step == POWERING_ON or not cause.code.startswith(("power_cycle_failed", "reboot_", "host_")):
            return Progress(operation, finding=finding("host_left_off", f"{cause.code}: {cause.evidence}"))
        else:
            return Progress(operation, finding=finding("power_cycle_failed", f"{cause.evidence} {switch.describe()}"))
    step = switch.cycle.step if switch.cycle else ""
    return Progress(operation, wait or WAITS.get(step, waits.SILENT_HOST))


def _refuse_unless_due(poll: Poll, cycle: Cycle) -> None:
    """The power goes only once the next run could bring it back."""
    slot, cluster = poll.order.slot, poll.context.cluster
    if not slot or (cycle.keepers and not _is_kept(poll.context, slot, cycle)):
        evidence = f"The power stays on, because the cycle could not be stored on {some(cycle.keepers)}."
        raise Refusal("power_cycle_failed", evidence, remedy="Make another host of the pool reachable.")
    try:
        slots = [serial.load(Slot, each) for each in ledger.read(cluster).slots.values()] if cluster else [slot]
    except Refusal as refusal:
        raise Refusal("power_cycle_failed", f"The power stays on: {refusal.finding.evidence}") from refusal
    own = (each for each in slots if (each.name, each.holder) == (slot.name, slot.holder))
    if not any(each.cycle and each.cycle.stage == cycle.stage for each in own):
        raise Refusal("host_locked", "The power stays on, because the host's slot does not hold this run's cycle.")
    _refuse_unless_idle(poll)


def _refuse_unless_idle(poll: Poll) -> None:
    # Of a host that it has never read, a run knows only what its Node says.
    if not (poll.state.host or poll.kubernetes) or not poll.may_power_cycle():
        raise Refusal("reboot_refused", "The power stays on, because the host is not known to be drained and idle.")
