"""The host's latest times out of service, for the timeline of status.yml."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..basics.record import Record
from .operation import PARKED, Operation

SECTION = "outages"
KEPT, LONGEST_TEXT = 20, 200


@dataclass(frozen=True)
class Outage:
    purpose: str
    reason: str
    began: int
    ended: int = 0
    rollout: str = ""
    trouble: str = ""
    """Why it did not go as planned."""


@dataclass(frozen=True)
class Outages:
    latest: list[Outage] = field(default_factory=list)
    """Oldest first."""

    def after(self, operation: Operation | None, now: int) -> Outages:
        """One outage lasts through all operations that follow each other while the host is out."""
        is_open = bool(self.latest) and not self.latest[-1].ended
        if not (operation and operation.is_out):
            return Outages([*self.latest[:-1], replace(self.latest[-1], ended=now)]) if is_open else self
        begun = Outage(operation.purpose, operation.reason[:LONGEST_TEXT], now, rollout=operation.rollout)
        *earlier, own = self.latest if is_open else [*self.latest, begun][-KEPT:]
        parked = operation.parked_because if operation.phase == PARKED else ""
        trouble = own.trouble or operation.failure or operation.kernel_failure or parked
        return Outages([*earlier, replace(own, trouble=trouble[:LONGEST_TEXT])])


def recorded(record: Record) -> Outages:
    return record.get(SECTION, Outages) or Outages()
