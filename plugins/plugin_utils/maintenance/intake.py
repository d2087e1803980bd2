"""Turning a node's requests into the one operation that serves them. Pure."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import (
    FIRST_INSTALL,
    MODES,
    REBOOT,
    RECONFIGURE,
    REPAIR,
    SAFE,
    VERIFY,
    Operation,
)
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.maintenance.request_queue import Request
from ...module_utils.repair.history import Attempt
from ...module_utils.updates.model import Pending
from . import ladder

EVERYTHING = (REBOOT, RECONFIGURE, VERIFY)
ON_FINDINGS, ON_REQUEST = "findings", "request"
KEPT_WHEN_PARKED = (
    "parked_because awaits_scheduler node served_gpus served_resources had_validator gpus_before sharing_before "
    "served_slurm condemned quarantined"
).split()


@dataclass(frozen=True)
class DesiredState:
    """What is asked of a node now, and which of it this run may start."""

    requests: Sequence[Request] = ()
    rollout: str = ""
    """The rollout whose requests count."""
    purposes: Sequence[str] = EVERYTHING
    needs_canary: bool = False
    """Whether no node has come through that rollout yet."""
    quarantines: str = ""
    """Why the node is to be quarantined now, if it is still sick."""
    repair_mode: str = ""
    """The mode of the repairs that nobody has asked for; "" while they are off, or the breaker has tripped."""


def revise(
    operation: Operation | None, desired: DesiredState, host_status: HostStatus, boot_id: str, now: int
) -> Operation | None:
    """Return what a node that is not in maintenance should have stored."""
    wanted = _wanted(desired, host_status, boot_id, now)
    if not operation:
        return wanted
    if operation.phase == phases.PARKED:
        # It stays cordoned until a reboot has made it fit. A test settles only what a test has found.
        if wanted and wanted.purpose == VERIFY and not operation.condemned:
            return operation
        return replace(wanted, turn=operation.turn, **_kept_when_parked(operation)) if wanted else operation
    if wanted:
        kept = {name: getattr(operation, name) for name in ("id", "turn", "requested", "since", "hooks")}
        return replace(wanted, **kept, **_kept_when_parked(operation))
    if operation.purpose not in (FIRST_INSTALL, *desired.purposes) and follow(operation, desired, host_status):
        return operation
    parked = replace(operation, phase=phases.PARKED, requests=[], ticket="", rebooted=True)
    return parked if operation.parked_because else None


def follow(operation: Operation, desired: DesiredState, host_status: HostStatus) -> Operation | None:
    """Let a maintenance follow its requests until the change has begun. Return None if they are gone."""
    if operation.purpose == FIRST_INSTALL:
        return operation
    if operation.purpose == REPAIR:
        case = host_status.queue.quarantine
        mode = repair_mode(desired, case, host_status) if case and case.rung == operation.rung else ""
        return replace(operation, mode=mode) if mode else None
    reboots, request = _reboots(desired), _rollout_request(desired, host_status)
    if operation.purpose == VERIFY:
        hurried = REBOOT in desired.purposes and any(
            MODES.index(each.mode) > MODES.index(operation.mode) for each in reboots
        )
        return operation if operation.test == host_status.queue.test and not hurried else None
    own = [request] if request and request.id == operation.ticket else []
    if not (own if operation.purpose == RECONFIGURE else reboots):
        return None
    mode = max((each.mode for each in (*reboots, *own)), key=MODES.index)
    return replace(operation, mode=mode, requests=[each.id for each in reboots])


def repair_mode(desired: DesiredState, case: Quarantine, host_status: HostStatus) -> str:
    """Return "" if no rung may be taken. Someone may be at work in a host that the user has parked."""
    return case.requested_mode or desired.repair_mode if case.can_climb and not host_status.queue.parked else ""


def has_work(request: Request, host_status: HostStatus) -> bool:
    staged = host_status.awaits_rollout or _updates(request, host_status).has_work
    return bool(staged or request.mig_config or request.patches)


def _updates(request: Request, host_status: HostStatus) -> Pending:
    return host_status.updates if request.updates else Pending()


def _kept_when_parked(operation: Operation) -> dict[str, Any]:
    return {name: getattr(operation, name) for name in KEPT_WHEN_PARKED} if operation.parked_because else {}


def _reboots(desired: DesiredState) -> list[Request]:
    return [each for each in desired.requests if not each.rollout]


def _rollout_request(desired: DesiredState, host_status: HostStatus) -> Request | None:
    valid = (each for each in desired.requests if each.rollout and each.rollout == desired.rollout)
    # A broken GPU would fail the rollout. A fault of the configuration may be just what it mends.
    is_passed_over = host_status.queue.parked or (host_status.queue.quarantine and host_status.queue.quarantine.rung)
    return None if is_passed_over else next((each for each in valid if has_work(each, host_status)), None)


def _wanted(desired: DesiredState, host_status: HostStatus, boot_id: str, now: int) -> Operation | None:
    blank = Operation(uuid.uuid4().hex, FIRST_INSTALL, "load the newly installed NVIDIA driver", boot_id, requested=now)
    if FIRST_INSTALL in desired.purposes:
        return blank
    reboots = _reboots(desired)
    request = _rollout_request(desired, host_status) if RECONFIGURE in desired.purposes else None
    urgent = max(reboots, key=lambda each: MODES.index(each.mode), default=None)
    blank = replace(blank, requests=[each.id for each in reboots])
    case, hurry = host_status.queue.quarantine, MODES.index(urgent.mode if urgent else SAFE)
    mode = repair_mode(desired, case, host_status) if case and REPAIR in desired.purposes else ""
    if case and mode and MODES.index(mode) >= hurry:
        return _repair(blank, case, mode)
    # A rollout's reboot serves the other requests too, unless they are in more of a hurry.
    if request and MODES.index(request.mode) >= hurry:
        return _reconfigure(blank, request, host_status)
    if urgent and REBOOT in desired.purposes:
        return replace(blank, purpose=REBOOT, mode=urgent.mode, reason=urgent.reason)
    if (test := host_status.queue.test) and VERIFY in desired.purposes:
        return replace(blank, purpose=VERIFY, mode=test.mode, reason=test.reason, requests=[], test=test)
    return None


def _repair(blank: Operation, case: Quarantine, mode: str) -> Operation:
    attempt = Attempt(f"{case.id}/{case.rung}", case.rung, case.since, case.code, case.gpus)
    repair = replace(blank, purpose=REPAIR, mode=mode, reason=ladder.step_of(case), attempt=attempt)
    # It keeps its place in the queue from rung to rung.
    return replace(repair, requested=case.since, requests=blank.requests if repair.needs_reboot else [])


def changes(request: Request, host_status: HostStatus) -> str:
    driver, toolkit, updates = host_status.driver, host_status.toolkit, _updates(request, host_status)
    parts = [
        driver.staged
        and f"change to driver {driver.staged}" + " with other settings" * (driver.staged == driver.active),
        toolkit.staged and f"change to toolkit {toolkit.staged}",
        *(each.what for each in host_status.staged.values()),
        f"update {updates.packages} package{'s' * (updates.packages > 1)}" if updates.packages else "",
        updates.kernel and f"boot kernel {updates.kernel}",
        request.mig_config and f"change to MIG layout {request.mig_config}",
        "run the patch tasks" if request.patches else "",
    ]
    return ", ".join(filter(None, parts))


def _reconfigure(blank: Operation, request: Request, host_status: HostStatus) -> Operation:
    driver, toolkit, updates = host_status.driver, host_status.toolkit, _updates(request, host_status)
    other_driver = (versions.upstream(driver.staged), driver.staged_flavour) != (
        versions.upstream(driver.active),
        driver.flavour,
    )
    return replace(
        blank,
        purpose=RECONFIGURE,
        mode=request.mode,
        reason=changes(request, host_status) + (f" ({request.reason})" if request.reason else ""),
        ticket=request.id,
        rollout=request.rollout,
        driver=driver.staged or driver.active,
        changes_driver=bool(driver.staged),
        changes_toolkit=bool(toolkit.staged),
        switches=[name for name, each in host_status.staged.items() if not each.boot_id],
        changes_revision=bool(driver.staged and other_driver)
        or bool(toolkit.staged)
        or any(each.of_revision for each in host_status.staged.values()),
        patches=request.patches,
        updates=updates.has_work,
        kernel=updates.kernel,
        mig_config=request.mig_config,
        tolerance=request.tolerance,
    )
