"""Turning a node's requests into the one operation that serves them. Pure."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import FIRST_INSTALL, MODES, REBOOT, RECONFIGURE, SAFE, VERIFY, Operation
from ...module_utils.maintenance.request_queue import Request
from ...module_utils.updates.model import Pending

EVERYTHING = (REBOOT, RECONFIGURE, VERIFY)
KEPT_WHEN_PARKED = (
    "parked_because awaits_scheduler node served_gpus served_resources had_validator gpus_before sharing_before "
    "served_slurm condemned"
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
    return None if host_status.queue.parked else next((each for each in valid if has_work(each, host_status)), None)


def _wanted(desired: DesiredState, host_status: HostStatus, boot_id: str, now: int) -> Operation | None:
    blank = Operation(uuid.uuid4().hex, FIRST_INSTALL, "load the newly installed NVIDIA driver", boot_id, requested=now)
    if FIRST_INSTALL in desired.purposes:
        return blank
    reboots = _reboots(desired)
    request = _rollout_request(desired, host_status) if RECONFIGURE in desired.purposes else None
    urgent = max(reboots, key=lambda each: MODES.index(each.mode), default=None)
    blank = replace(blank, requests=[each.id for each in reboots])
    # A rollout's reboot serves the other requests too, unless they are in more of a hurry.
    if request and MODES.index(request.mode) >= MODES.index(urgent.mode if urgent else SAFE):
        return _reconfigure(blank, request, host_status)
    if urgent and REBOOT in desired.purposes:
        return replace(blank, purpose=REBOOT, mode=urgent.mode, reason=urgent.reason)
    if (test := host_status.queue.test) and VERIFY in desired.purposes:
        return replace(blank, purpose=VERIFY, mode=test.mode, reason=test.reason, requests=[], test=test)
    return None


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
