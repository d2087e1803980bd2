"""Taking one rung of the repair ladder on a drained node. Its validation then says whether that was enough."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.basics.findings import Finding, Refusal, some
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import IMMEDIATE, Operation
from ....module_utils.repair.history import FAILED, POWER_CYCLE, REBOOT, RESET, Attempt
from .. import gate, waits
from ..phase_context import PhaseContext, Progress, unless_interrupted
from ..waits import Wait
from . import power, upgrade, validate


def climb(step: PhaseContext, operation: Operation) -> Progress:
    if operation.attempt and operation.phase == phases.DRAINED:
        operation = replace(operation, attempt=replace(operation.attempt, at=step.now))
    if not operation.attempt or operation.rung == REBOOT:
        return upgrade.reboot(step, operation)
    if operation.rung == POWER_CYCLE:
        return power.cycle(step, operation, lambda cause: _give_up(step, operation, cause))
    if operation.phase == phases.CHANGING:
        return _see_through(step, operation, operation.attempt)
    return upgrade.unless_drained(step, operation) or _begin(step, operation, operation.attempt)


def _begin(step: PhaseContext, operation: Operation, attempt: Attempt) -> Progress:
    node = step.node
    staying = [pod for each in node.schedulers for pod in each.free_gpus(operation)] if attempt.rung == RESET else []
    # After that time the reset is tried all the same, and names what holds the GPU.
    if staying and step.now - max(operation.since, step.watching_since) <= node.policy.eviction_timeout:
        return Progress(operation, Wait(f"{some(staying)} to leave the GPUs", waits.DCGM_PODS.remedy))
    started = step.enter(phases.CHANGING, operation)
    try:
        node.host.repair(started, attempt, node.permission(operation))
    except Refusal as refusal:
        cause = unless_interrupted(refusal)
        if cause.code != "repair_refused":
            return _give_up(step, operation, cause)
        if operation.mode == IMMEDIATE:  # A job has outlived its signal, and only a reboot will end it.
            return _done(step, operation, attempt, cause)
        return Progress(step.enter(phases.RETURNING, operation))  # A job has started since the poll.
    return Progress(started, waits.RUNG)


def _see_through(step: PhaseContext, operation: Operation, attempt: Attempt) -> Progress:
    status = step.node.host.host_status
    if (work := status.repair_work) and work.id == attempt.id and work.ended:
        return _done(step, operation, attempt, work.failure)
    if not status.locked:  # It was cut short, and this puts back the services that it had stopped.
        step.node.host.repair(operation, attempt, step.node.permission(operation))
    return Progress(operation, waits.RUNG)


def _done(step: PhaseContext, operation: Operation, attempt: Attempt, failure: Finding | None) -> Progress:
    attempt = replace(attempt, outcome=FAILED, detail=failure.evidence) if failure else attempt
    return Progress(step.enter(phases.VALIDATING, operation, attempt=attempt))


def _give_up(step: PhaseContext, operation: Operation, cause: Finding) -> Progress:
    """A rung that could not be begun says nothing of the GPU, so the next run tries the same one."""
    return replace(validate.park(step, operation, gate.describe(cause)), finding=cause)
