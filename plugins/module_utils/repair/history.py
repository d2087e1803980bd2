"""What has happened to each GPU, as the host's record stores it. The probe's figures are in verify/history.py."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..basics.record import Record

SECTION = "gpu_history"
RESTART, RESET, REBOOT, POWER_CYCLE, REPLACE = RUNGS = ("restart", "reset", "reboot", "power_cycle", "replace")
CURED, UNVERIFIED, NOT_CURED, FAILED = "cured", "unverified", "not_cured", "failed"
"""How an attempt ended: the node passed; it passed on health alone; the fault stayed; the rung could not be done."""
KEPT = 16
"""How many faults and attempts each card keeps, and how many cards that have gone the host keeps."""
LONGEST_TEXT = 300


@dataclass(frozen=True)
class Fault:
    """One occurrence. It lasts until a reading no longer finds it, so a fault that stays is counted once."""

    code: str
    at: int
    evidence: str = ""
    driver: str = ""
    ended: int = 0
    by_probe: bool = False
    """Whether the CUDA probe found it, so that a quiet health check does not end it."""


@dataclass(frozen=True)
class Attempt:
    id: str
    rung: str
    at: int
    code: str = ""
    """That of the finding which it is to cure."""
    gpus: list[str] = field(default_factory=list)
    """The PCI addresses of the GPUs at fault; none for a fault of the whole host."""
    outcome: str = ""
    """Empty while it is under way."""
    detail: str = ""


@dataclass(frozen=True)
class Test:
    at: int
    level: str
    status: str
    codes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Counters:
    """The GPU's lifetime error counts. Those that are zero are left out."""

    at: int
    values: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Card:
    """One GPU. Its UUID tells it apart: consumer cards have no serial number, and a board's GPUs share one."""

    address: str
    """The slot that it is in, or was last seen in."""
    uuid: str = ""
    """Empty if it has never answered."""
    serial: str = ""
    name: str = ""
    part_number: str = ""
    vbios: str = ""
    first_seen: int = 0
    """In this host; for a card that has come back, since then."""
    removed: int = 0
    """When another card was found in its place. One that has merely fallen off the bus keeps its slot."""
    replaces: str = ""
    """The UUID of the card that was in its slot before."""
    untested: bool = False
    """Whether it came after the host's first cards, and the probe has given no verdict on it yet."""
    faults: list[Fault] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    counters: list[Counters] = field(default_factory=list)


@dataclass(frozen=True)
class GpuHistory:
    """Every list of events has the oldest first."""

    cards: list[Card] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    """Those of no one GPU."""
    attempts: list[Attempt] = field(default_factory=list)
    """Likewise."""

    @property
    def fitted(self) -> list[Card]:
        return [each for each in self.cards if not each.removed]

    def card_at(self, address: str | None) -> Card | None:
        return next((each for each in self.fitted if each.address == address), None)

    def attempts_on(self, address: str | None) -> list[Attempt]:
        """Return the attempts on the card that is in this slot now or, for None, on the host as a whole."""
        card = self.card_at(address)
        return self.attempts if address is None else card.attempts if card else []

    def attempt(self, attempt_id: str) -> Attempt | None:
        every = (*self.attempts, *(each for card in self.cards for each in card.attempts))
        return next((each for each in every if each.id == attempt_id), None)

    def with_slots(self, addresses: list[str], now: int) -> GpuHistory:
        """Make sure that each of these slots has a card, if only a nameless one."""
        empty = [each for each in dict.fromkeys(addresses) if not self.card_at(each)]
        return replace(self, cards=[*self.cards, *(Card(each, first_seen=now) for each in empty)])

    def with_attempt(self, attempt: Attempt) -> GpuHistory:
        """Add an attempt, or bring the one of its id up to date. That stays with the cards that it was made on."""
        attempt = replace(attempt, detail=attempt.detail[:LONGEST_TEXT])
        known = self if self.attempt(attempt.id) else self._with_new(replace(attempt, outcome=""))
        return _updated(replace(known, cards=[_updated(each, attempt) for each in known.cards]), attempt)

    def _with_new(self, attempt: Attempt) -> GpuHistory:
        if not attempt.gpus:
            return replace(self, attempts=[*self.attempts, attempt][-KEPT:])
        cards = [
            replace(each, attempts=[*each.attempts, attempt][-KEPT:])
            if each.address in attempt.gpus and not each.removed
            else each
            for each in self.with_slots(attempt.gpus, attempt.at).cards
        ]
        return replace(self, cards=cards)


Owner = TypeVar("Owner", Card, GpuHistory)


def recorded(record: Record) -> GpuHistory:
    return record.get(SECTION, GpuHistory) or GpuHistory()


def note_attempt(record: Record, attempt: Attempt) -> None:
    record.put(SECTION, recorded(record).with_attempt(attempt))


def _updated(owner: Owner, new: Attempt) -> Owner:
    old = next((each for each in owner.attempts if each.id == new.id), None)
    if not old:
        return owner

    def is_cured(fault: Fault) -> bool:
        is_proven = new.outcome == CURED or (new.outcome == UNVERIFIED and not fault.by_probe)
        return is_proven and not fault.ended and new.outcome != old.outcome

    # No reading may come between a cure and the next fault, which must count as another.
    faults = [replace(each, ended=max(new.at, each.at)) if is_cured(each) else each for each in owner.faults]
    return replace(owner, attempts=[new if each is old else each for each in owner.attempts], faults=faults)
