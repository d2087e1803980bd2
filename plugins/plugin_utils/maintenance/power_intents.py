"""Keeping a power cycle, and its host's identity, where they can be read while the host is down. Pure.

Both are part of the host's slot. A cluster stores the slots. Without one, other hosts of the pool keep a copy.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.basics import serial
from ..power import cycle as steps
from ..power.cycle import Cycle
from .slots import Slot

KEEPERS = 2


@dataclass(frozen=True)
class Storage:
    in_cluster: bool = False
    keepers: list[str] = field(default_factory=list)

    @property
    def exists(self) -> bool:
        return self.in_cluster or bool(self.keepers)


def with_cycle(slot: Slot, reported: Cycle | None, can_store: bool) -> Slot:
    """Take in what a poll reports. A step that takes the power away waits until it can be stored."""
    if not reported or steps.latest(slot.cycle, reported) is not reported:
        return slot
    if not can_store and reported.step in (steps.SHUTTING_DOWN, steps.FORCING_OFF):
        return slot
    return replace(slot, cycle=reported, power_cycled=reported.step != steps.WITHHELD)


def kept_slots(copies: Iterable[Mapping[str, Any]]) -> dict[str, Slot]:
    """Return each host's latest slot among those that the keepers have, as no run's."""
    slots = sorted((serial.load(Slot, each) for kept in copies for each in kept.values()), key=_age)
    return {each.host: replace(each, holder="", expires=0) for each in slots if each.cycle}


def _age(slot: Slot) -> tuple[int, int]:
    return (slot.cycle.began, slot.cycle.revision) if slot.cycle else (0, 0)
