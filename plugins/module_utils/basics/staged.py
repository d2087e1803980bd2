"""Changes other than packages that wait for rollout.yml, such as a GPU's settings or a runtime's restart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .record import Record

SECTION = "staged"


@dataclass(frozen=True)
class Change:
    what: str
    """For the plan and the cordon's reason, as in "restart Docker"."""
    boot_id: str = ""
    """Set if a reboot is all that it takes. It then lapses with this boot, whoever ends it."""
    of_revision: bool = False
    """Whether the pool's revision names it, so that a failure can be held against that."""


@dataclass(frozen=True)
class Staged:
    changes: dict[str, Change] = field(default_factory=dict)


def pending(record: Record, boot_id: str) -> dict[str, Change]:
    return {name: each for name, each in _stored(record).items() if each.boot_id in ("", boot_id)}


def put(record: Record, name: str, change: Change | None) -> None:
    record.put(SECTION, section(record, name, change))


def section(record: Record, name: str, change: Change | None) -> Staged | None:
    """Return the record's section with this change staged or, for None, withdrawn."""
    changes = amended(_stored(record), {name: change})
    return Staged(changes) if changes else None


def amended(changes: Mapping[str, Change], news: Mapping[str, Change | None]) -> dict[str, Change]:
    return {name: each for name, each in {**changes, **news}.items() if each}


def _stored(record: Record) -> dict[str, Change]:
    return (record.get(SECTION, Staged) or Staged()).changes
