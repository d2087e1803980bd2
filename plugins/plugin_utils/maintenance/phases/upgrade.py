"""Changing a drained node's packages, and rebooting it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ....module_utils.basics.findings import Finding, Refusal, finding
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import IMMEDIATE, RECONFIGURE, VERIFY, Operation
from ....module_utils.maintenance.reboot import Permission
from .. import gate, waits
from ..phase_context import PhaseContext, Progress, unless_interrupted
from ..policy import PATCH
from ..waits import Wait
from . import drain, validate, verify

# A host that still answers on its old boot after this long may never have got the command.
SHUTDOWN_SECONDS = 120


def change(step: PhaseContext, operation: Operation) -> Progress:
    if operation.refusal:
        return _give_up(step, operation, operation.refusal)
    if operation.phase == phases.CHANGING and step.node.host.host_status.locked:
        return Progress(operation, waits.CHANGE)
    if operation.purpose == VERIFY:
        return unless_drained(step, operation) or Progress(step.enter(phases.VALIDATING, operation))
    if verify.needs_baseline(step, operation):
        return unless_drained(step, operation) or verify.start(step, operation)
    if not operation.changes_packages:
        return reboot(step, operation)
    return _disrupt(step, operation, phases.CHANGING, step.node.host.change, waits.CHANGE)


def reboot(step: PhaseContext, operation: Operation) -> Progress:
    if operation.phase == phases.REBOOTING and step.now - operation.since < SHUTDOWN_SECONDS:
        return Progress(operation, waits.SHUTDOWN)
    unpatched = operation.patches and not operation.failure and PATCH not in operation.hooks
    if unpatched or step.node.is_controller():
        if waiting := unless_drained(step, operation):
            return waiting
        changed = replace(operation, phase=phases.CHANGED)
        if unpatched:
            hooked = step.hook(PATCH, changed, lambda cause: _give_up(step, changed, cause))
            return hooked or Progress(operation, waits.PATCH_TASKS)
        evidence = "The node is cordoned and drained, but it is the machine that runs Ansible."
        return Progress(changed, finding=finding("reboot_required", evidence, remedy="Reboot, then run again."))
    return _disrupt(step, operation, phases.REBOOTING, step.node.reboot, waits.SHUTDOWN)


def _disrupt(
    step: PhaseContext, operation: Operation, phase: str, action: Callable[[Operation, Permission], None], then: Wait
) -> Progress:
    if waiting := unless_drained(step, operation):
        return waiting
    started = step.enter(phase, operation)
    if phase == phases.CHANGING and operation.is_on_trial and not operation.old_kernel:
        started = replace(started, old_kernel=step.node.host.seen.system.kernel)
    try:
        action(started, step.node.permission(operation))
    except Refusal as refusal:
        cause = unless_interrupted(refusal)
        if cause.code == "reboot_refused":  # A job has started since the poll above.
            return held_up(step, operation, waits.jobs([], [cause.evidence], excusable=True))
        return _give_up(step, operation, cause)
    return Progress(started, then)


def unless_drained(step: PhaseContext, operation: Operation) -> Progress | None:
    # Someone may have uncordoned the node since it was drained, so its state is established again.
    step.node.cordon(operation)
    found = step.node.occupancy(operation)
    if operation.mode == IMMEDIATE or not (found.jobs or found.evictable):
        return None
    if operation.has_begun and not found.jobs:
        operation, refusals = drain.evict(step, operation, found)
        return Progress(operation, waits.evictions(refusals or found.evictable, patient=bool(refusals)))
    return held_up(
        step, operation, drain.for_jobs(found, operation) if found.jobs else waits.evictions(found.evictable, False)
    )


def held_up(step: PhaseContext, operation: Operation, by: Wait) -> Progress:
    if operation.phase == phases.REBOOTING:  # A job has inhibited the shutdown, so no reboot is under way.
        untouched = operation.purpose != RECONFIGURE
        operation = step.enter(phases.CORDONED if untouched else phases.CHANGED, operation)
    if operation.has_begun:  # Its packages and its module may no longer match, so the node stays cordoned.
        return Progress(operation, by)
    return Progress(step.enter(phases.CORDONED, operation), replace(by, patient=False))


def _give_up(step: PhaseContext, operation: Operation, cause: Finding) -> Progress:
    """The host refused to go on. It returns only if it is as it was before."""
    refused = replace(operation, refusal=cause)
    was_undone = operation.phase in (phases.DRAINED, phases.CHANGING) and not operation.failure
    if operation.updates and step.node.host.host_status.half_updated:
        return validate.park(step, replace(refused, rebooted=False, kernel=""), gate.describe(cause))
    damage = validate.damage(step) if was_undone and operation.phase == phases.CHANGING else ""
    untouched = operation.purpose != RECONFIGURE or (
        was_undone and not damage and not gate.new(operation, step.node.host.findings())
    )
    if untouched and not operation.parked_because:
        return Progress(step.enter(phases.RETURNING, refused))
    reason = " ".join(filter(None, [operation.kernel_failure, operation.failure, gate.describe(cause), damage]))
    # A kernel that was never booted has not failed.
    refused = replace(refused, rebooted=False, returns_once_fit=bool(damage), kernel="")
    awaits_scheduler = bool(operation.failure and operation.awaits_scheduler and not operation.kernel_failure)
    return validate.park(step, refused, reason, awaits_scheduler)
