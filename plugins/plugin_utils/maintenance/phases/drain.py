"""Waiting for a node, and draining it. Until its jobs are signalled, all of this can be taken back."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.basics.findings import Refusal, finding, some
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import DRAIN, FIRST_INSTALL, IMMEDIATE, SAFE, VERIFY, Operation
from ...settings import schedules
from .. import waits
from ..phase_context import PhaseContext, Progress, unless_interrupted
from ..policy import NOTICE, PATCH, Policy
from ..ports import Occupancy
from ..waits import Wait

SIGNAL = "signal"
NOUNS = {VERIFY: "test", phases.REPAIR: "repair"}


def wait(step: PhaseContext, operation: Operation) -> Progress:
    granted = step.slot is not None and step.slot.operation == operation.id and step.slot.turn > operation.turn
    if granted and step.slot:  # Used or not, the fencing token is spent, so no stale worker can use it.
        operation = replace(operation, turn=step.slot.turn)
    vetoes = step.node.vetoes(operation)
    if operation.purpose == FIRST_INSTALL and (reasons := vetoes or _busy_with(step, operation)):
        evidence = f"The host cannot be rebooted now: {'; '.join(reasons)}."
        remedy = "" if vetoes else "Run reboot.yml, which waits for jobs and evicts services; then run again."
        return Progress(None, finding=finding("reboot_required", evidence, remedy=remedy))
    if vetoes:
        evidence = f"No {NOUNS.get(operation.purpose, 'reboot')}, because {'; '.join(vetoes)}."
        return Progress(operation, finding=finding("request_ignored", evidence))
    if operation.purpose != FIRST_INSTALL:
        is_announced = _is_announced(operation)
        if is_announced and (hooked := step.hook(NOTICE, operation, lambda cause: Progress(operation, finding=cause))):
            return hooked
        if in_the_way := obstacle(step, operation):
            return Progress(operation, in_the_way)
    if not granted:
        return Progress(operation, waits.SLOT)
    if operation.mode == SAFE:  # It is idle now, so the check need not lengthen its maintenance.
        operation = note_faults(step, operation)
    try:
        step.node.host.prepare(operation)
    except Refusal as refusal:
        return Progress(operation, finding=unless_interrupted(refusal))
    return Progress(step.enter(phases.SLOT_TAKEN, step.node.note_service(operation)))


def _is_announced(operation: Operation) -> bool:
    """The notice is of a reboot, or of a repair that ends jobs."""
    return operation.needs_reboot or bool(operation.attempt and operation.mode == IMMEDIATE)


def obstacle(step: PhaseContext, operation: Operation) -> Wait | None:
    """Say what keeps a queued node from asking for its slot. This only reads."""
    if operation.patches and PATCH not in step.node.policy.hooks:
        return waits.PATCH_TASKS
    if too_early := unless_time(operation, step.node.policy, step.now):
        return too_early
    if operation.mode != SAFE:
        return None
    if (found := step.node.occupancy(operation)).jobs:
        return for_jobs(found, operation)
    return waits.evictions(refusals, patient=True) if (refusals := step.node.evict(dry_run=True)) else None


def unless_time(operation: Operation, policy: Policy, now: int) -> Wait | None:
    if _is_announced(operation) and now < operation.hooks.get(NOTICE, operation.requested) + policy.notice_period:
        return waits.NOTICE_PERIOD
    if not schedules.is_open(policy.windows, policy.timezone, now):
        return waits.window(policy.windows, policy.timezone)
    return waits.NEXT_ATTEMPT if operation.mode == SAFE and now < operation.since else None


def for_jobs(found: Occupancy, operation: Operation) -> Wait:
    return waits.jobs(
        found.pod_jobs,
        [each for each in found.jobs if each not in found.pod_jobs],
        found.has_host_jobs,
        is_test=bool(operation.test) or operation.purpose == phases.REPAIR,
    )


def evict(step: PhaseContext, operation: Operation, found: Occupancy) -> tuple[Operation, list[str]]:
    """Return the operation, which now knows these pods from their successors, and the refusals."""
    return replace(operation, evicted=operation.evicted | found.owners), step.node.evict()


def _busy_with(step: PhaseContext, operation: Operation) -> list[str]:
    jobs = step.node.occupancy(operation).jobs
    return [f"it runs {some(jobs)}"] if jobs else []


def cordon(step: PhaseContext, operation: Operation) -> Progress:
    step.node.cordon(operation)
    return Progress(step.enter(phases.CORDONED, operation))


def drain_jobs(step: PhaseContext, operation: Operation) -> Progress:
    step.node.cordon(operation)
    found, drains = step.node.occupancy(operation), operation.mode == DRAIN
    if found.jobs:
        return (
            Progress(operation, for_jobs(found, operation))
            if drains and not step.gives_way
            else _back_off(step, operation)
        )
    if waiting := _unless_allowed(step, operation):
        return waiting
    if not found.evictable:
        return _drained(step, operation)
    # The time for evictions starts with the first of them, however long the jobs took.
    operation, refusals = evict(step, operation if operation.evicted else replace(operation, since=step.now), found)
    late = step.now - operation.since > step.node.policy.eviction_timeout
    if late and not drains:
        return _back_off(step, operation, for_seconds=step.node.policy.eviction_timeout)
    return Progress(operation, waits.evictions(refusals or found.evictable, patient=late))


def end_jobs(step: PhaseContext, operation: Operation) -> Progress:
    # The poll comes before the cordon is checked, so a stale worker knows no pod of a later maintenance.
    found = step.node.occupancy(operation)
    step.node.cordon(operation)
    if not operation.signalled:
        return _unless_allowed(step, operation) or Progress(replace(operation, signalled=step.now))
    if SIGNAL not in operation.hooks:
        step.node.terminate(operation)
        return Progress(replace(operation, evicted=found.owners, hooks={**operation.hooks, SIGNAL: step.now}))
    left = found.jobs + found.evictable
    if left and step.now - operation.hooks[SIGNAL] <= step.node.policy.termination_timeout:
        return Progress(
            operation,
            Wait(f"{some(left)} to end after SIGTERM", "It gets gpu_maintenance_termination_timeout seconds for that."),
        )
    return _drained(step, operation)


def _unless_allowed(step: PhaseContext, operation: Operation) -> Progress | None:
    """A node that was cordoned only to drain needs its slot widened, and the time to be right."""
    policy = step.node.policy
    if step.slot and step.slot.may_disrupt:
        return None
    if not schedules.is_open(policy.windows, policy.timezone, step.now):
        return Progress(operation, waits.window(policy.windows, policy.timezone))
    return Progress(operation, waits.SLOT)


def note_faults(step: PhaseContext, operation: Operation) -> Operation:
    """What is wrong before the change is not blamed on it."""
    findings = [] if operation.purpose == FIRST_INSTALL else step.node.host.findings()
    return replace(operation, known_faults=[each.code for each in findings if each.fatal])


def _drained(step: PhaseContext, operation: Operation) -> Progress:
    if operation.mode != SAFE:  # Much can have happened during a long drain.
        operation = step.node.note_service(note_faults(step, operation))
    return Progress(step.enter(phases.DRAINED, operation))


def _back_off(step: PhaseContext, operation: Operation, for_seconds: int = 0) -> Progress:
    return Progress(replace(operation, phase=phases.RETURNING, since=step.now + for_seconds))
