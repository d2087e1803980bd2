"""Cycling a drained node's power, by the user's hook or through its BMC, but never both.

It stands in for a reboot. The steps that follow need no answer from the host, so tasks/power.py takes them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ....module_utils.basics.findings import Finding, Refusal, finding
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import Operation
from ...power.cycle import ENDED, WITHHELD, Cycle
from .. import waits
from ..phase_context import PhaseContext, Progress, unless_interrupted
from ..policy import POWER_CYCLE
from ..power_switch import WAITS, PowerSwitch
from ..waits import Wait
from . import upgrade

Failed = Callable[[Finding], Progress]


def obstacle(step: PhaseContext) -> Finding | None:
    """Say why the node's power cannot be cycled. This only reads, and waits for no slot."""
    if step.node.is_controller():
        return finding("power_cycle_unavailable", "It is the machine that runs Ansible.", remedy="Cycle it by hand.")
    if POWER_CYCLE in step.node.policy.hooks:
        return None
    try:
        _switch(step).single_call(must_be_cold=True)
    except Refusal as refusal:
        return refusal.finding
    return None


def cycle(step: PhaseContext, operation: Operation, failed: Failed) -> Progress:
    """Take a drained operation to `rebooting`, and keep it there until the host has another boot ID."""
    switch = _switch(step)
    if operation.phase != phases.REBOOTING:
        return _begin(step, operation, failed)
    if (known := switch.cycle) and known.boot_id == operation.boot_id and not _was_called_off(known):
        return _still_up(step, operation, known, failed)
    if not known and step.now - operation.since < upgrade.SHUTDOWN_SECONDS:  # A killed run may have sent a reset.
        return Progress(operation, waits.SHUTDOWN)
    return _begin(step, operation, failed)


def _begin(step: PhaseContext, operation: Operation, failed: Failed) -> Progress:
    switch, by_hook = _switch(step), POWER_CYCLE in step.node.policy.hooks
    if waiting := upgrade.unless_drained(step, operation):
        return waiting
    if cause := obstacle(step) or switch.update_in_the_way(by_hook):
        if cause.code in ("bmc_updating", "bmc_unreachable"):
            return Progress(operation, Wait(f"its BMC: {cause.evidence}", cause.remedy, patient=True, code=cause.code))
        return failed(cause)
    started = step.enter(phases.REBOOTING, operation)
    try:
        step.node.reboot(started, replace(step.node.permission(operation), only_prepares=True))
        if by_hook:
            switch.note(ENDED, operation.boot_id)
            return Progress(started, hook=POWER_CYCLE)
        switch.begin(operation.boot_id, os_runs=True, must_be_cold=True)
    except Refusal as refusal:
        if (cause := unless_interrupted(refusal)).code == "reboot_refused":  # A job has started since the poll.
            return upgrade.held_up(step, operation, waits.jobs([], [cause.evidence], excusable=True))
        return failed(cause)
    return Progress(started, waits.SHUTDOWN)


def _still_up(step: PhaseContext, operation: Operation, known: Cycle, failed: Failed) -> Progress:
    result, hook = step.hook_result, step.node.policy.hooks.get(POWER_CYCLE)
    if known.is_under_way:
        return Progress(operation, WAITS[known.step])
    if result and result.name == POWER_CYCLE and result.error:
        return failed(finding("hook_failed", f"{hook} failed: {result.error}"))
    if (known.failure and not known.sent) or _switch(step).is_late:
        evidence = f"The host still runs the same boot after the power cycle by {hook or 'its BMC'}."
        return failed(known.failure or finding("power_cycle_failed", evidence))
    return Progress(operation, waits.SHUTDOWN)


def _was_called_off(known: Cycle) -> bool:
    return known.step == WITHHELD or bool(known.failure and known.failure.code == "reboot_refused")


def _switch(step: PhaseContext) -> PowerSwitch:
    if not step.power:
        raise Refusal("power_cycle_unavailable", "Only the maintenance role can cycle a host's power.")
    return step.power
