"""Deciding what to do about a pinned package set. Pure: no host is touched here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from ..basics.record import Record
from .model import Installed, PackageSet


@dataclass
class Sets:
    """One component's section of the host record."""

    active: PackageSet | None = None
    staged: PackageSet | None = None
    previous: PackageSet | None = None
    installing: PackageSet | None = None
    """Set before a transaction starts, so that the work of a killed run is known as ours."""
    restored: bool = False
    """Whether the active set came back by a rollback, so that `previous` is the one that failed."""
    adopted: bool = False
    """Whether the host had these packages before the collection came, so that uninstalling leaves them."""
    brought: list[str] = field(default_factory=list)
    """Packages outside the sets that were installed for them."""
    earlier: list[PackageSet] = field(default_factory=list)
    """The sets before `previous`, newest first, whose files are kept for a rollback."""

    @property
    def held(self) -> list[PackageSet]:
        """Every set whose files the host keeps."""
        return [each for each in (self.active, self.installing, self.staged, self.previous, *self.earlier) if each]


def recorded(record: Record, component: str) -> Sets:
    return record.get(component, Sets) or Sets()


class Move(Enum):
    KEEP = "keep"
    INSTALL = "install"
    STAGE = "stage"


@dataclass(frozen=True)
class Decision:
    move: Move
    known: PackageSet | None
    """The recorded set that meets the request, or None if the repository must be asked."""


def is_intact(package_set: PackageSet, installed: Mapping[str, Installed]) -> bool:
    return all(
        name in installed and installed[name].version == version and installed[name].complete
        for name, version in package_set.packages.items()
    )


def decide(
    sets: Sets,
    installed: Mapping[str, Installed],
    meets_request: Callable[[PackageSet], bool],
    harmless: Callable[[PackageSet | None], bool],
    exact: bool = False,
) -> Decision:
    """Prefer what the host already has, and install only what can hurt no job."""
    # A branch means its newest build, so only an exact version brings an earlier set back.
    candidates = sets.held if exact else filter(None, (sets.active, sets.installing, sets.staged))
    known = next(filter(meets_request, candidates), None)
    if known and known is sets.active and not sets.installing and is_intact(known, installed):
        return Decision(Move.KEEP, known)
    return Decision(Move.INSTALL if harmless(known) else Move.STAGE, known)
