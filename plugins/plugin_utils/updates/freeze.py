"""Keeping one version of each package for the length of a rollout. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils.basics import versions
from ...module_utils.host.system import System
from ...module_utils.pools.status import PAUSED, RUNNING, PoolStatus
from ...module_utils.updates.model import UpdatePolicy


def system_of(system: System) -> str:
    return f"{system.distribution}-{system.release}-{system.machine}"


def frozen(status: PoolStatus, policy: UpdatePolicy, system: str) -> dict[str, str] | None:
    """Return the versions of the rollout under way, if it has any for such a host."""
    rollout = status.rollout
    if not rollout or rollout.state not in (RUNNING, PAUSED) or rollout.revision != status.active:
        return None
    if rollout.update_policy != str(policy) or system not in rollout.updates:
        return None
    return dict(each.split("=") for each in rollout.updates[system].split())


def with_versions(
    status: PoolStatus, policy: UpdatePolicy, plans: Iterable[tuple[str, Mapping[str, str]]], now: int
) -> PoolStatus:
    """Give the rollout the planned versions of each system that has none yet. Those need a canary of their own."""
    rollout = status.rollout
    if not rollout or rollout.state not in (RUNNING, PAUSED):
        return status
    kept = rollout.updates if rollout.update_policy == str(policy) else {}
    merged: dict[str, dict[str, str]] = {}
    for system, packages in plans:
        newest = merged.setdefault(system, {})
        # If the mirror moved while the hosts planned, all of them can still have the newer version.
        newest |= {name: max(each, newest.get(name, each), key=_order) for name, each in packages.items()}
    # As text, since every host's state carries a copy through every round.
    added = {
        system: " ".join(f"{name}={version}" for name, version in sorted(packages.items()))
        for system, packages in merged.items()
        if system not in kept
    }
    if not added:
        return status
    return replace(
        status, rollout=replace(rollout, update_policy=str(policy), updates=kept | added, canary="", since=now)
    )


def _order(version: str) -> tuple[tuple[int, ...], str]:
    return versions.numbers(version), version
