"""Running the CUDA probe on a drained node: on a canary before its change, and on every node before it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils.basics.findings import Finding, finding, some
from ....module_utils.health import waivers
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import FIRST_INSTALL, IMMEDIATE, RECONFIGURE, Operation
from ....module_utils.verify.model import BURN_IN, FAILED, UNVERIFIED, Measurement, Request, Verdict
from .. import waits
from ..phase_context import PhaseContext, Progress
from ..ports import Scheduler

MOST_CRASHES = 2
"""One boot during a run may be a power cut."""


def needs_baseline(step: PhaseContext, operation: Operation) -> bool:
    is_canary = operation.purpose == RECONFIGURE and step.desired.needs_canary
    is_unchanged = operation.phase == phases.DRAINED and not operation.failure
    return bool(is_canary and is_unchanged and not operation.baseline and _level(step, operation))


def unless_tested(step: PhaseContext, operation: Operation, returning: Operation) -> Progress | None:
    """Return None once the node has its verdict, or needs none. `returning` is what follows one that is no failure."""
    # A first install is judged by the health gate, once the rest of its stack is in place.
    if operation.purpose == FIRST_INSTALL or not _level(step, operation):
        return None
    if operation.verdict and not (operation.test and operation.verdict.status == UNVERIFIED):
        return None
    found = step.node.occupancy(operation)
    if operation.test and found.jobs and operation.mode != IMMEDIATE:
        return _step_back(step, operation)
    if operation.verdict:
        return None
    if operation.test and operation.test != step.node.host.host_status.queue.test:
        return _step_back(step, operation)
    if found.pod_jobs:  # The host knows nothing of a pod that has yet to open its GPU.
        cause = finding("gpu_not_verified", f"The node runs {some(found.pod_jobs)}.")
        return Progress(_without_a_run(step, operation, cause))
    if not all(each.is_cordoned() for each in step.node.schedulers):  # As a cluster's only node is while parked.
        return Progress(_without_a_run(step, operation, finding("gpu_not_verified", "The node is open to jobs.")))
    if not all(each.pause_dcgm() for each in _sharing_dcgm(step, operation)):
        if step.now - max(operation.since, step.watching_since) <= step.node.policy.eviction_timeout:
            return Progress(operation, waits.DCGM_PODS)
        cause = finding(
            "gpu_not_verified", "The Operator's DCGM pods did not leave, and a host may run only one engine."
        )
        return Progress(_without_a_run(step, operation, cause))
    has_more_to_do = operation.test or operation.condemned or operation.is_on_trial
    return start(step, operation, None if has_more_to_do else returning)


def start(step: PhaseContext, operation: Operation, returning: Operation | None = None) -> Progress:
    if operation.crashes >= MOST_CRASHES:
        cause = finding("host_crashed_in_probe", f"It booted during each of {operation.crashes} runs of the probe.")
        return Progress(_without_a_run(step, operation, cause))
    number = operation.probes + 1
    started = replace(operation, probes=number, probing=f"{operation.id}/{operation.boot_id}/{operation.turn}/{number}")
    step.node.host.probe(started, _request(step, operation), returning)
    stored = step.node.host.host_status.operation
    return await_verdict(step, started) if stored == started else Progress(stored)


def await_verdict(step: PhaseContext, operation: Operation) -> Progress:
    if not (verdict := step.node.host.verdict):
        return Progress(operation, waits.PROBE)
    # The checks that follow have their full time, however long the run took.
    return Progress(replace(operation.with_verdict(verdict), since=step.now))


def fault(step: PhaseContext, operation: Operation) -> Finding | None:
    found = waivers.apply(operation.verdict.findings, step.waivers) if operation.verdict else []
    return next((each for each in found if each.fatal), None)


def had_before(operation: Operation, found: Finding) -> bool:
    """What a canary did wrong before its change is not held against the change."""
    earlier = operation.baseline.findings if operation.baseline else []
    return any(each.fatal and (each.code, each.gpu) == (found.code, found.gpu) for each in earlier)


def restore_dcgm(step: PhaseContext, operation: Operation) -> None:
    for scheduler in _sharing_dcgm(step, operation):
        scheduler.restore_dcgm()


def _sharing_dcgm(step: PhaseContext, operation: Operation) -> Sequence[Scheduler]:
    return step.node.schedulers if operation.test and "dcgm" in operation.test.tools else ()


def _level(step: PhaseContext, operation: Operation) -> str:
    if operation.test:
        return operation.test.level
    failed = step.node.host.host_status.queue.verdict if operation.quarantined and operation.condemned else None
    return failed.measurement.level if failed else step.node.policy.test_level  # A shorter test may miss that fault.


def _request(step: PhaseContext, operation: Operation) -> Request:
    level, test, policy = _level(step, operation), operation.test, step.node.policy
    # With its old packages back, a node has no change left to answer for.
    is_restored = operation.failure or (operation.kernel_failure and not operation.changes_driver)
    return Request(
        level,
        (test.duration if test else policy.burn_in) if level == BURN_IN else 0,
        test.tools if test else [],
        [*policy.excused, *step.node.permission(operation).excused_pods],
        [each for each in step.references if each.level == level],
        operation.baseline.measurement if operation.baseline and not is_restored else None,
        operation.tolerance,
        slow_is_fatal=bool(test or operation.condemned),
    )


def _without_a_run(step: PhaseContext, operation: Operation, cause: Finding) -> Operation:
    seen = step.node.host.seen
    driver = seen.loaded.version if seen.loaded else ""
    nothing = Measurement(_level(step, operation), step.now, "", driver, seen.system.kernel)
    return operation.with_verdict(Verdict(FAILED if cause.fatal else UNVERIFIED, nothing, [cause]))


def _step_back(step: PhaseContext, operation: Operation) -> Progress:
    """The node goes back to waiting, with its request if that still stands."""
    return Progress(step.enter(phases.RETURNING, operation, rebooted=False, verdict=None))
