"""Judging a node after its reboot: it returns, is restored, or is parked."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.basics.findings import Finding, Refusal, finding
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import FIRST_INSTALL, RECONFIGURE, VERIFY, Operation
from ....module_utils.repair.history import FAILED
from ....module_utils.verify.model import UNVERIFIED
from .. import gate, parking, waits
from ..phase_context import PhaseContext, Progress, unless_interrupted
from ..policy import CHECK
from ..waits import Wait
from . import kernel_trial, verify

REVIVE = "revive"
HALF_CHANGED = "Its packages are half changed."


def validate(step: PhaseContext, operation: Operation) -> Progress:
    step.node.restore_gpus(operation)
    try:
        fallen_back = kernel_trial.unless_running(step, operation)
    except Refusal as refusal:
        return _default_unknown(step, operation, refusal)
    return Progress(fallen_back) if fallen_back else _check(step, operation)


def _check(step: PhaseContext, operation: Operation) -> Progress:
    host, policy = step.node.host, step.node.policy
    late = step.now - max(operation.since, step.watching_since) > policy.boot_timeout + policy.soak
    if host.host_status.booting and not late:
        return Progress(operation, waits.BOOT)
    if found := verify.fault(step, operation):
        return _fail(step, operation, gate.describe(found), verify.had_before(operation, found))
    findings = [] if operation.purpose == FIRST_INSTALL else host.findings()
    lingering = [each.code for each in findings if each.wants_reboot]
    operation, faults = replace(operation, lingering=lingering), gate.faults(operation, findings)
    is_futile = operation.attempt and operation.attempt.outcome == FAILED
    if faults and faults[0].code in gate.SLOW_TO_CLEAR and not late and not is_futile:
        return Progress(operation, Wait(f"the fabric: {faults[0].evidence}", waits.BOOT_TIMEOUT))
    if fault := gate.describe(faults[0]) if faults else gate.wrong_module(operation, host.seen):
        return _fail(step, operation, fault, any(each.code in gate.HOST_TROUBLE for each in faults))
    if (case := host.host_status.queue.quarantine) and case.needs_replacement:  # Its fault comes and goes.
        return park(step, operation, operation.parked_because)
    if operation.attempt and REVIVE not in operation.hooks:
        for scheduler in step.node.schedulers:
            scheduler.revive()
        operation = replace(operation, hooks={**operation.hooks, REVIVE: step.now})
    is_as_it_was = operation.purpose == VERIFY and not operation.rebooted
    if not is_as_it_was and (awaited := step.node.awaited(operation)):
        if not late and not awaited.hopeless:
            return Progress(operation, Wait(awaited.what, waits.BOOT_TIMEOUT))
        waited = f"After {policy.boot_timeout} s the run was still" if late else "The run gave up"
        fault = f"{awaited.code}: {waited} waiting for {awaited.what}."
        return _fail(step, operation, fault, awaited.inherited, awaits_scheduler=True)
    if policy.soak and operation.purpose == RECONFIGURE and not (operation.failure or operation.kernel_failure):
        operation = replace(operation, sound_since=operation.sound_since or step.now)
        if step.now - operation.sound_since < policy.soak:
            return Progress(operation, waits.SOAK)
    if operation.purpose != FIRST_INSTALL and (
        hooked := step.hook(CHECK, operation, lambda cause: _fail(step, operation, gate.describe(cause)))
    ):
        return hooked
    returning = step.enter(phases.RETURNING, operation, parked_because="", awaits_scheduler=False, condemned=False)
    if testing := verify.unless_tested(step, operation, returning):
        return testing
    if operation.condemned and operation.verdict and operation.verdict.status == UNVERIFIED:
        return park(step, operation, operation.parked_because)
    try:
        kernel_trial.accept(step, operation)
    except Refusal as refusal:
        return _default_unknown(step, operation, refusal)
    return Progress(returning)


def _default_unknown(step: PhaseContext, operation: Operation, refusal: Refusal) -> Progress:
    cause = gate.describe(unless_interrupted(refusal))
    running = step.node.host.seen.system.kernel
    reason = f"It was to boot kernel {operation.kernel}, and runs {running}, which cannot be made the default: {cause}"
    return park(step, replace(operation, rebooted=True), reason)


def _fail(
    step: PhaseContext, operation: Operation, fault: str, blameless: bool = False, awaits_scheduler: bool = False
) -> Progress:
    """With `blameless` the change is not the cause, so the previous packages would not mend it."""
    if operation.is_on_trial and not blameless and not operation.parked_because:
        try:
            return Progress(kernel_trial.fall_back(step, operation, fault))
        except Refusal as refusal:
            cause = gate.describe(unless_interrupted(refusal))
            reason = f"{fault} Kernel {operation.old_kernel} cannot be made the default: {cause}"
            return park(step, operation, reason, awaits_scheduler)
    changed = operation.changes_driver or operation.changes_toolkit or operation.switches
    if not changed or blameless or operation.failure or operation.parked_because:
        if earlier := operation.failure or operation.kernel_failure:  # The first fault says what it is parked for.
            awaits_scheduler = bool(operation.failure and operation.awaits_scheduler)
        return park(step, operation, f"{earlier} Then: {fault}" if earlier else fault, awaits_scheduler)
    # One more change and one more reboot, in the same maintenance.
    hooks = {name: at for name, at in operation.hooks.items() if name != CHECK}
    return Progress(
        step.enter(phases.DRAINED, operation, failure=fault, awaits_scheduler=awaits_scheduler, hooks=hooks)
    )


def park(step: PhaseContext, operation: Operation, reason: str, awaits_scheduler: bool = False) -> Progress:
    parked = operation if operation.phase == phases.PARKED else step.enter(phases.PARKED, operation)
    parked = replace(parked, parked_because=reason, awaits_scheduler=awaits_scheduler)
    if operation.phase == phases.VALIDATING and (operation.condemned or verify.fault(step, operation)):
        parked = replace(parked, condemned=True, returns_once_fit=False)
    elif operation.phase == phases.VALIDATING and operation.purpose == VERIFY:
        parked = replace(parked, returns_once_fit=True)  # No reboot is owed.
    verify.restore_dcgm(step, operation)
    step.node.restore_gpus(operation)
    # Nothing could run anywhere if a cluster's only node stayed cordoned.
    (step.node.uncordon if step.node.alone else step.node.cordon)(parked)
    for scheduler in step.node.schedulers if parked.rebooted else ():
        scheduler.conclude(parked)
    if operation.attempt and operation.phase == phases.VALIDATING:  # The ladder may have a further rung.
        return Progress(parked)
    state = "It is its cluster's only node, so it is not cordoned." if step.node.alone else "It stays out of service."
    return Progress(parked, finding=parking.note(parked, step.node.host.host_status, f"{reason} {state}"))


def damage(step: PhaseContext) -> str:
    """Say why a change has left the host worse than it was. Its health would not: the old module is still loaded."""
    if step.node.host.host_status.half_changed:
        return HALF_CHANGED
    try:
        step.node.host.check_next_boot()
    except Refusal as refusal:
        return f"Its next boot is unsafe: {gate.describe(unless_interrupted(refusal))}"
    return ""


def unpark(step: PhaseContext, operation: Operation) -> Progress:
    host = step.node.host
    # A GPU that is only sometimes wrong would pass one of the scheduled runs in the end.
    is_due = operation.returns_once_fit or (operation.rebooted and not operation.condemned)
    if not is_due or host.host_status.booting:
        return park(step, operation, operation.parked_because, bool(operation.awaits_scheduler))
    if (operation.purpose == RECONFIGURE or host.host_status.half_changed) and (fault := damage(step)):
        return park(step, operation, f"{gate.describe(operation.refusal)} {fault}" if operation.refusal else fault)
    faults = gate.faults(operation, [] if operation.purpose == FIRST_INSTALL else host.findings())
    if fault := gate.describe(faults[0]) if faults else gate.wrong_module(operation, host.seen):
        return park(step, operation, fault)
    awaited = step.node.awaited(operation) if operation.awaits_scheduler else None
    for scheduler in step.node.schedulers if not awaited or awaited.hopeless else ():
        scheduler.revive()
    if awaited:
        return park(step, operation, operation.parked_because, awaits_scheduler=True)
    # Its rollout has had its verdict.
    tried = {"kernel": "", "kernel_failure": ""} if operation.kernel_failure else {}
    operation = replace(operation, test=None, verdict=None, baseline=None, tried=None)
    return Progress(step.enter(phases.VALIDATING, operation, ticket="", failure="", refusal=None, **tried))


def hand_back(step: PhaseContext, operation: Operation) -> Progress:
    verify.restore_dcgm(step, operation)
    step.node.restore_gpus(operation)
    if not operation.parked_because:
        step.node.uncordon(operation)
    is_lifted = operation.quarantined and not operation.parked_because
    if not (operation.rebooted or operation.refusal or operation.verdict or is_lifted):
        return Progress(replace(operation, phase=phases.WAITING))
    for scheduler in step.node.schedulers if operation.rebooted else ():
        scheduler.conclude(operation)
    outcome = _verdict(operation) or (parking.lifted(operation) if is_lifted else None)
    return Progress(None, finding=outcome, served=operation.rebooted)


def _verdict(operation: Operation) -> Finding | None:
    if operation.failure:
        kernel = f" Kernel {operation.kernel} had failed with it before." if operation.kernel_failure else ""
        return finding("driver_restored", f"With driver {operation.driver}: {operation.failure}{kernel}")
    return finding("kernel_restored", operation.kernel_failure) if operation.kernel_failure else operation.refusal
