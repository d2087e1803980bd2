"""Keeping a sick node out of service between its repairs. None of this waits for a slot or for the allowed hours."""

from __future__ import annotations

import uuid
from dataclasses import replace

from ....module_utils.basics.codes.entry import HARDWARE
from ....module_utils.basics.findings import Finding
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import FIRST_INSTALL, REPAIR, Operation
from ....module_utils.maintenance.quarantine import Quarantine
from ....module_utils.repair.history import POWER_CYCLE
from .. import gate, intake, ladder, waits
from ..intake import ON_REQUEST
from ..phase_context import PhaseContext, Progress
from . import drain, power, validate

ALONE = "It is its cluster's only node, so it is not cordoned."
NO_SCHEDULER = "It has no scheduler to close, so nothing keeps users from starting work on it."


def keep(step: PhaseContext, operation: Operation | None) -> Progress | None:
    """Close the node, save the evidence and choose the next rung. Return None if it is not in quarantine."""
    host = step.node.host
    stored = host.host_status.queue.quarantine
    if not (stored or step.desired.quarantines) or (operation and operation.purpose == FIRST_INSTALL):
        return None
    if host.host_status.booting and step.now - host.seen.system.booted < step.node.policy.boot_timeout:
        return Progress(operation, waits.BOOT)  # Its services have yet to start.
    found = ladder.causes(host.findings(), host.host_status, step.waivers)
    if not (stored or ladder.calls_for_quarantine(found, host.host_status)):
        return None
    case = stored or Quarantine(uuid.uuid4().hex, step.now)
    if ladder.is_replaced(case, host.host_status.gpu_history):
        case, operation = afresh(case, step.now), operation and replace(operation, returns_once_fit=True)
        found = ladder.causes(host.findings(), replace(host.host_status, operation=operation), step.waivers)
    if step.desired.quarantines == ON_REQUEST:
        case = replace(case if case.can_climb else afresh(case, step.now), requested_mode=step.node.policy.repair_mode)
    case, obstacle = _reviewed(step, case, found, operation)
    held = _held(step, operation, case)
    # The node is closed first, which works even if the host's disk is what has failed.
    step.node.quarantine(held, case)
    if (case, held) != (stored, host.host_status.operation):
        host.quarantine(case, held)
    if incident := _unsaved_incident(step, case):
        if not host.save_evidence(incident, case.causes):
            return Progress(held, waits.EVIDENCE)
        host.quarantine(replace(case, saved=[*case.saved, incident]), held)
    return Progress(held, finding=obstacle)


def afresh(case: Quarantine, now: int) -> Quarantine:
    """Forget the ladder so far. The GPUs' history does not, so the cap still holds for a card that has stayed."""
    return Quarantine(uuid.uuid4().hex, now, requested_mode=case.requested_mode, still_open=case.still_open)


def rest(step: PhaseContext, operation: Operation, case: Quarantine) -> Progress:
    """No rung is due. The node stays out or, if its cause has gone, is validated."""
    if case.is_sick or case.needs_replacement:
        return validate.park(step, operation, _reason(case))
    # That a hardware fault no longer shows proves little, and the probe cannot run beside a job.
    if any(each.kind == HARDWARE for each in case.causes) and (found := step.node.occupancy(operation)).jobs:
        return Progress(operation, drain.for_jobs(found, operation))
    is_due = operation.returns_once_fit or not operation.condemned
    return validate.unpark(step, replace(operation, returns_once_fit=is_due, attempt=None))


def _reviewed(
    step: PhaseContext, case: Quarantine, found: list[Finding], operation: Operation | None
) -> tuple[Quarantine, Finding | None]:
    """Return also what is in the way of the next rung, and is for the user to mend."""
    node, status = step.node, step.node.host.host_status
    case = replace(case, still_open=ALONE if node.alone else "" if node.schedulers else NO_SCHEDULER)
    chosen = ladder.reviewed(case, found, status.gpu_history, node.policy.repair_attempts)
    is_queued = operation and (operation.phase, operation.rung) == (phases.WAITING, POWER_CYCLE)
    # A run that would not climb may lack the BMC's credentials.
    climbs = REPAIR in step.desired.purposes and intake.repair_mode(step.desired, chosen, status)
    if chosen.rung != POWER_CYCLE or is_queued or not climbs or not (obstacle := power.obstacle(step)):
        return chosen, None
    if obstacle.code != "power_cycle_unavailable":
        return chosen, obstacle
    return ladder.reviewed(case, found, status.gpu_history, node.policy.repair_attempts, obstacle.evidence), None


def _held(step: PhaseContext, operation: Operation | None, case: Quarantine) -> Operation:
    """In the record a quarantined node is a parked one, which every release keeps out of service."""
    if not operation:
        reason, boot_id = f"quarantine it for {ladder.summary(case)}", step.node.host.seen.system.boot_id
        operation = Operation(case.id, REPAIR, reason, boot_id, phases.PARKED, requested=step.now, since=step.now)
    because = _reason(case) if case.is_sick or not operation.parked_because else operation.parked_because
    return replace(operation, quarantined=True, parked_because=because)


def _reason(case: Quarantine) -> str:
    return " ".join(map(gate.describe, case.causes[:3])) or "It is in quarantine."


def _unsaved_incident(step: PhaseContext, case: Quarantine) -> str:
    """Beside a job only the safe part of NVIDIA's report is made, so it is made again once the host is idle."""
    work = step.node.host.seen.workload
    idle = f"{case.id}/idle"
    incident = case.id if work.gpu_jobs or work.other_jobs else idle
    is_owed = case.is_sick and not case.tried and not {incident, idle} & {*case.saved}
    return incident if is_owed else ""
