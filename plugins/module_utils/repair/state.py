"""The host's latest service restart or GPU reset, and the resets of this boot, as its record stores them."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.findings import Finding
from ..basics.record import Record

WORK, RESETS = "repair_work", "gpu_resets"
RESTARTABLE = ("fabric_not_ready", "cdi_spec_stale", "cdi_spec_missing", "cri_unavailable", "service_not_running")
"""The findings that restarting a service can cure."""


@dataclass(frozen=True)
class Work:
    """It runs detached, under the host's lock. If the lock is free and it has not ended, it was cut short."""

    id: str
    """That of its attempt."""
    boot_id: str
    gpus: list[str] = field(default_factory=list)
    """All that a reset touches, NVLink peers included."""
    units: list[str] = field(default_factory=list)
    """Those that it restarts, or stops and starts again, in the order of starting."""
    persistent: list[str] = field(default_factory=list)
    """The GPUs whose persistence mode is to be on again."""
    ended: bool = False
    failure: Finding | None = None


@dataclass(frozen=True)
class Reset:
    """A successful reset, with where the kernel log stood after it. Neither place depends on a clock."""

    gpus: list[str]
    cursor: str = ""
    """The journal's."""
    last_line: str = ""
    """dmesg's, with its timestamp."""


@dataclass(frozen=True)
class Resets:
    boot_id: str
    latest: list[Reset] = field(default_factory=list)
    """Oldest first. Each GPU is named only by its latest."""


def work(record: Record) -> Work | None:
    return record.get(WORK, Work)


def resets(record: Record, boot_id: str) -> list[Reset]:
    stored = record.get(RESETS, Resets)
    return stored.latest if stored and stored.boot_id == boot_id else []


def note_reset(record: Record, boot_id: str, new: Reset) -> None:
    earlier = (
        Reset([gpu for gpu in each.gpus if gpu not in new.gpus], each.cursor, each.last_line)
        for each in resets(record, boot_id)
    )
    record.put(RESETS, Resets(boot_id, [*(each for each in earlier if each.gpus), new]))
