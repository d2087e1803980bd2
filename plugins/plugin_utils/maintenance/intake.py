"""Turning a node's requests into the one operation that serves them. Pure."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.agenda import Request
from ...module_utils.maintenance.operation import FIRST_INSTALL, MODES, REBOOT, RECONFIGURE, SAFE, Operation
from ...module_utils.maintenance.standing import Standing
from ...module_utils.updates.model import Pending

EVERYTHING = (REBOOT, RECONFIGURE)
KEPT_WHEN_PARKED = (
    "parked_because awaits_scheduler node served_gpus served_resources had_validator gpus_before sharing_before "
    "served_slurm"
).split()


@dataclass(frozen=True)
class Wishes:
    """What stands against a node now, and which of it this run may start."""

    requests: Sequence[Request] = ()
    rollout: str = ""
    """The rollout whose tickets count."""
    purposes: Sequence[str] = EVERYTHING


def revise(operation: Operation | None, wishes: Wishes, standing: Standing, boot_id: str, now: int) -> Operation | None:
    """Return what a node without a window should have stored."""
    wanted = _wanted(wishes, standing, boot_id, now)
    if not operation:
        return wanted
    if operation.phase == phases.PARKED:
        # It stays closed until a reboot has made it fit.
        return replace(wanted, turn=operation.turn, **_kept_when_parked(operation)) if wanted else operation
    if wanted:
        kept = {name: getattr(operation, name) for name in ("id", "turn", "requested", "since", "hooks")}
        return replace(wanted, **kept, **_kept_when_parked(operation))
    if operation.purpose not in (FIRST_INSTALL, *wishes.purposes) and follow(operation, wishes, standing):
        return operation
    parked = replace(operation, phase=phases.PARKED, requests=[], ticket="", rebooted=True)
    return parked if operation.parked_because else None


def follow(operation: Operation, wishes: Wishes, standing: Standing) -> Operation | None:
    """Let an open window follow its requests until it has begun. Return None if they are gone."""
    if operation.purpose == FIRST_INSTALL:
        return operation
    reboots, ticket = _reboots(wishes), _ticket(wishes, standing)
    own = [ticket] if ticket and ticket.id == operation.ticket else []
    if not (own if operation.purpose == RECONFIGURE else reboots):
        return None
    mode = max((each.mode for each in (*reboots, *own)), key=MODES.index)
    return replace(operation, mode=mode, requests=[each.id for each in reboots])


def has_work(ticket: Request, standing: Standing) -> bool:
    staged = standing.driver.staged or standing.toolkit.staged or _updates(ticket, standing).has_work
    return bool(staged or ticket.mig_config or ticket.patches)


def _updates(ticket: Request, standing: Standing) -> Pending:
    return standing.updates if ticket.updates else Pending()


def _kept_when_parked(operation: Operation) -> dict[str, Any]:
    return {name: getattr(operation, name) for name in KEPT_WHEN_PARKED} if operation.parked_because else {}


def _reboots(wishes: Wishes) -> list[Request]:
    return [each for each in wishes.requests if not each.rollout]


def _ticket(wishes: Wishes, standing: Standing) -> Request | None:
    valid = (each for each in wishes.requests if each.rollout and each.rollout == wishes.rollout)
    return None if standing.agenda.parked else next((each for each in valid if has_work(each, standing)), None)


def _wanted(wishes: Wishes, standing: Standing, boot_id: str, now: int) -> Operation | None:
    blank = Operation(uuid.uuid4().hex, FIRST_INSTALL, "load the newly installed NVIDIA driver", boot_id, requested=now)
    if FIRST_INSTALL in wishes.purposes:
        return blank
    reboots = _reboots(wishes)
    ticket = _ticket(wishes, standing) if RECONFIGURE in wishes.purposes else None
    urgent = max(reboots, key=lambda each: MODES.index(each.mode), default=None)
    blank = replace(blank, requests=[each.id for each in reboots])
    # A rollout's reboot serves the other requests too, unless they are in more of a hurry.
    if ticket and MODES.index(ticket.mode) >= MODES.index(urgent.mode if urgent else SAFE):
        return _reconfigure(blank, ticket, standing)
    if urgent and REBOOT in wishes.purposes:
        return replace(blank, purpose=REBOOT, mode=urgent.mode, reason=urgent.reason)
    return None


def changes(ticket: Request, standing: Standing) -> str:
    driver, toolkit, updates = standing.driver, standing.toolkit, _updates(ticket, standing)
    parts = [
        driver.staged
        and f"change to driver {driver.staged}" + " with other settings" * (driver.staged == driver.active),
        toolkit.staged and f"change to toolkit {toolkit.staged}",
        f"update {updates.packages} package{'s' * (updates.packages > 1)}" if updates.packages else "",
        updates.kernel and f"boot kernel {updates.kernel}",
        ticket.mig_config and f"change to MIG layout {ticket.mig_config}",
        "run the patch tasks" if ticket.patches else "",
    ]
    return ", ".join(filter(None, parts))


def _reconfigure(blank: Operation, ticket: Request, standing: Standing) -> Operation:
    driver, toolkit, updates = standing.driver, standing.toolkit, _updates(ticket, standing)
    other_driver = (versions.upstream(driver.staged), driver.staged_flavour) != (
        versions.upstream(driver.active),
        driver.flavour,
    )
    return replace(
        blank,
        purpose=RECONFIGURE,
        mode=ticket.mode,
        reason=changes(ticket, standing) + (f" ({ticket.reason})" if ticket.reason else ""),
        ticket=ticket.id,
        rollout=ticket.rollout,
        driver=driver.staged or driver.active,
        changes_driver=bool(driver.staged),
        changes_toolkit=bool(toolkit.staged),
        changes_revision=bool(driver.staged and other_driver) or bool(toolkit.staged),
        patches=ticket.patches,
        updates=updates.has_work,
        kernel=updates.kernel,
        mig_config=ticket.mig_config,
    )
