"""Judging a node after its reboot: it returns, is restored, or is parked."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils.basics.codes.entry import REBOOT
from ...module_utils.basics.findings import finding
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import FIRST_INSTALL, RECONFIGURE, Operation
from . import gate
from .policy import CHECK
from .situation import Progress, Situation

NOT_BACK = "gpus_not_allocatable"


def validate(step: Situation, operation: Operation) -> Progress:
    host, policy = step.node.host, step.node.policy
    late = step.now - max(operation.since, step.watching_since) > policy.boot_timeout + policy.soak
    if host.standing.booting and not late:
        return Progress(operation, "the host to finish booting")
    findings = [] if operation.purpose == FIRST_INSTALL else host.findings()
    lingering = [each.code for each in findings if each.kind == REBOOT]
    operation, faults = replace(operation, lingering=lingering), gate.faults(operation, findings)
    if faults and faults[0].code in gate.SLOW_TO_CLEAR and not late:
        return Progress(operation, f"the fabric: {faults[0].evidence}")
    if fault := gate.describe(faults[0]) if faults else gate.wrong_module(operation, host.seen):
        return _fail(step, operation, fault)
    if awaited := step.node.awaited(operation):
        timed_out = f"{NOT_BACK}: After {policy.boot_timeout} s the run was still waiting for {awaited}."
        return _fail(step, operation, timed_out) if late else Progress(operation, awaited)
    if policy.soak and operation.purpose == RECONFIGURE and not operation.failure:
        operation = replace(operation, sound_since=operation.sound_since or step.now)
        if step.now - operation.sound_since < policy.soak:
            return Progress(operation, "the end of its soak time")
    if operation.purpose != FIRST_INSTALL and (
        hooked := step.hook(CHECK, operation, lambda cause: _fail(step, operation, gate.describe(cause)))
    ):
        return hooked
    return Progress(step.enter(phases.RETURNING, operation, parked_because=""))


def _fail(step: Situation, operation: Operation, fault: str) -> Progress:
    changed = operation.changes_driver or operation.changes_toolkit
    if not changed or operation.failure or operation.parked_because:
        return park(step, operation, f"{operation.failure} Then: {fault}" if operation.failure else fault)
    # One more change and one more reboot, in the same window.
    hooks = {name: at for name, at in operation.hooks.items() if name != CHECK}
    return Progress(step.enter(phases.EMPTIED, operation, failure=fault, hooks=hooks))


def park(step: Situation, operation: Operation, reason: str) -> Progress:
    parked = operation if operation.phase == phases.PARKED else step.enter(phases.PARKED, operation)
    parked = replace(parked, parked_because=reason)
    # Nothing could run anywhere if a cluster's only node stayed closed.
    (step.node.reopen if step.node.alone else step.node.close)(parked)
    for scheduler in step.node.schedulers if parked.rebooted else ():
        scheduler.conclude(parked)
    return Progress(parked, finding=finding("node_parked", reason))


def unpark(step: Situation, operation: Operation) -> Progress:
    host = step.node.host
    if not operation.rebooted or host.standing.booting:
        return park(step, operation, operation.parked_because)
    faults = gate.faults(operation, [] if operation.purpose == FIRST_INSTALL else host.findings())
    if fault := gate.describe(faults[0]) if faults else gate.wrong_module(operation, host.seen):
        return park(step, operation, fault)
    if operation.parked_because.startswith(NOT_BACK) and step.node.awaited(operation):
        return park(step, operation, operation.parked_because)
    for scheduler in step.node.schedulers:
        scheduler.revive()
    # Its rollout has had its verdict.
    return Progress(step.enter(phases.VALIDATING, operation, ticket="", failure="", refusal=None))


def hand_back(step: Situation, operation: Operation) -> Progress:
    if not operation.parked_because:
        step.node.reopen(operation)
    if not operation.rebooted and not operation.refusal:
        return Progress(replace(operation, phase=phases.WAITING))
    for scheduler in step.node.schedulers if operation.rebooted else ():
        scheduler.conclude(operation)
    restored = finding("driver_restored", f"With driver {operation.driver}: {operation.failure}")
    return Progress(None, finding=restored if operation.failure else operation.refusal, served=operation.rebooted)
