"""How a pool's active and pending revisions follow its spec, new releases and the user's word. Pure."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Finding, Refusal, finding, some
from ...module_utils.pools.offers import Offers
from ...module_utils.pools.status import (
    ABORTED,
    ALWAYS,
    FINISHED,
    MANUAL,
    Configuration,
    PoolSettings,
    PoolStatus,
    Revision,
    Spec,
)
from . import resolution

INACTIVE_KEPT = 5
NO_SETTINGS = PoolSettings()


def create(
    name: str, spec: Spec, offers: Mapping[str, Offers], now: int, settings: PoolSettings = NO_SETTINGS
) -> PoolStatus:
    first = Revision(1, replace(resolution.first(spec, offers), settings=settings), now)
    return PoolStatus(name, uuid.uuid4().hex, spec, [first], active=1, settings=settings)


def needs_offers(status: PoolStatus | None, spec: Spec) -> bool:
    return not status or (
        _requested(spec) != _requested(status.spec) and not resolution.meets(status.configuration, spec)
    )


def edit(
    status: PoolStatus, spec: Spec, offers: Mapping[str, Offers], now: int, settings: PoolSettings = NO_SETTINGS
) -> PoolStatus:
    """Whatever is edited at once makes one revision, so that a rollback leads to one that the hosts have run."""
    old, edited = status.spec, replace(status, spec=spec, settings=settings)
    if settings != status.settings and not needs_offers(status, spec):
        return _take_settings(edit(replace(status, settings=settings), spec, offers, now, settings), now)
    if _requested(spec) == _requested(old):
        takes_pending = spec.strategy == ALWAYS and old.strategy != ALWAYS and not status.held
        return promote(edited) if takes_pending else edited
    if not needs_offers(status, spec):
        still_wanted = status.pending and resolution.meets(status.revision(status.pending).configuration, spec)
        return replace(edited, pending=status.pending if still_wanted else 0, held=False)
    bad = {each.configuration.driver for each in status.revisions if each.bad}
    wanted = resolution.edited(spec, status.configuration, offers, bad)
    # An edit of something else must not bring back the driver that the pool was taken off.
    stays_held = status.held and (spec.version, spec.flavour) == (old.version, old.flavour)
    if stays_held:
        wanted = replace(status.configuration, toolkit=wanted.toolkit)
    is_overruled = status.held and settings == status.settings
    wanted = replace(wanted, settings=status.configuration.settings if is_overruled else settings)
    if wanted == status.configuration:
        return edited
    offered = _offer(edited, wanted, now)
    return offered if spec.strategy == MANUAL else replace(promote(offered), held=stays_held)


def hear_of_releases(status: PoolStatus, offers: Mapping[str, Offers], complete: bool, now: int) -> PoolStatus:
    """`complete` says that every kind of host has answered; only then is a release promoted by itself."""
    base = status.revision(status.pending or status.active).configuration
    requested = resolution.version_request(status.spec, base)
    known = [each.configuration.driver for each in status.revisions if requested.admits(each.configuration.driver)]
    newest = resolution.common(requested, base.flavour, offers)[-1:]
    if not newest or any(versions.numbers(each) >= versions.numbers(newest[0]) for each in known):
        return status
    offered = _offer(status, replace(base, driver=newest[0]), now)
    return promote(offered) if status.spec.strategy == ALWAYS and complete else offered


def promote(status: PoolStatus) -> PoolStatus:
    return replace(activate(status, status.pending), pending=0, held=False) if status.pending else status


def roll_back(status: PoolStatus, number: int | None) -> PoolStatus:
    """With no number, a pool that is held stays where it is, so that running again goes no further back."""
    target = number or (status.active if status.held else status.previous)
    listed = some((f"{each.number} ({each.configuration})" for each in status.revisions if not each.bad), 12)
    if not any(each.number == target and not each.bad for each in status.revisions):
        lacking = f"sound revision {target}" if target else "earlier revision"
        remedy = "Choose one with gpu_node_pool_revision."
        raise Refusal("invalid_setting", f"Pool {status.name} has no {lacking}. It has {listed}.", remedy=remedy)
    if target == status.active:
        return status
    left = 0 if status.revision(status.active).bad else status.active
    return replace(activate(status, target), pending=left, held=True)


def activate(status: PoolStatus, number: int) -> PoolStatus:
    rollout = status.rollout
    if rollout and rollout.revision != number:
        superseded = replace(rollout, state=ABORTED, because=f"Revision {number} became active.")
        rollout = None if rollout.state == FINISHED else superseded
    revisions = [replace(each, bad="") if each.number == number else each for each in status.revisions]
    previous = status.previous if number == status.active else status.active
    return replace(status, active=number, previous=previous, revisions=revisions, rollout=rollout)


def notes(status: PoolStatus, is_forecast: bool = False) -> list[Finding]:
    found = []
    if status.held and is_forecast:
        evidence = f"Pool {status.name} would be held on revision {status.active}, {status.configuration}."
        found.append(finding("pool_held", evidence))
    elif status.held and status.previous:
        left = status.revision(status.previous)
        cause = f"is marked bad: {left.bad}" if left.bad else "was rolled back."
        stays = f"Pool {status.name} stays on revision {status.active}, {status.configuration}."
        found.append(finding("pool_held", f"{stays} Revision {left.number} {cause}"))
    if status.pending and not (status.held and status.pending == status.previous):
        pending = status.revision(status.pending)
        found.append(finding("pool_pending", f"Pool {status.name} could have {pending.configuration}."))
    return found


def _take_settings(status: PoolStatus, now: int) -> PoolStatus:
    """Only the settings are new. Packages that are pending stay so, and take them along."""

    def with_them(number: int) -> Configuration:
        return replace(status.revision(number).configuration, settings=status.settings)

    wanted, pending = with_them(status.active), with_them(status.pending or status.active)
    held = status.held and with_them(status.previous or status.active) != wanted  # Then it is held for its packages.
    if status.spec.strategy != MANUAL and wanted != status.configuration:
        status = promote(_offer(status, wanted, now))
    return replace(
        replace(status, pending=0) if pending == status.configuration else _offer(status, pending, now), held=held
    )


def _requested(spec: Spec) -> tuple[str, str, str]:
    return spec.version, spec.flavour, spec.toolkit


def _offer(status: PoolStatus, configuration: Configuration, now: int) -> PoolStatus:
    """Make the configuration pending, under the number that it had before if it had one."""
    revision = next((each for each in status.revisions if each.configuration == configuration), None)
    if revision:
        return replace(status, pending=revision.number)
    revision = Revision(status.revisions[-1].number + 1, configuration, now)
    in_use = {status.active, status.previous, status.rollout.revision if status.rollout else 0}
    recent = [each for each in status.revisions if each.number != status.active][-INACTIVE_KEPT:]
    kept = [each for each in status.revisions if each.number in in_use or each in recent]
    return replace(status, revisions=[*kept, revision], pending=revision.number)
