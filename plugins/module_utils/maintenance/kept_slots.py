"""The slots of other hosts of the pool whose power is being cycled. Without a cluster, nothing else knows of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..basics.record import Record

SECTION = "kept_slots"


@dataclass(frozen=True)
class KeptSlots:
    hosts: dict[str, Any] = field(default_factory=dict)


def current(record: Record) -> dict[str, Any]:
    return (record.get(SECTION, KeptSlots) or KeptSlots()).hosts


def keep(record: Record, slot: dict[str, Any], ended: bool) -> None:
    """A killed run's worker may be late, so an older copy changes nothing."""
    hosts = dict(current(record))
    known = hosts.pop(slot["host"], None)
    if known and _age(known) > _age(slot):
        return
    hosts.update({} if ended else {slot["host"]: slot})
    record.put(SECTION, KeptSlots(hosts) if hosts else None)


def _age(slot: dict[str, Any]) -> tuple[int, int]:
    return slot["cycle"]["began"], slot["cycle"]["revision"]
