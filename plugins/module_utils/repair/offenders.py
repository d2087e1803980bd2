"""What a GPU's history says against it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

from ..basics.findings import Finding, finding, some
from .history import Card, Fault, GpuHistory

DAYS = 90
WINDOW = DAYS * 86_400
REPEATS = 3


def incidents(card: Card, now: int) -> list[Fault]:
    """Return the first fault of each recent incident. One event often shows as several faults that overlap."""
    firsts: list[Fault] = []
    until = -1
    for each in card.faults:
        if each.at > until:
            firsts.append(each)
        until = max(until, each.ended or now)
    return [each for each in firsts if now - each.at <= WINDOW]


def is_repeat_offender(card: Card, now: int) -> bool:
    return len(incidents(card, now)) >= REPEATS


def findings(history: GpuHistory, now: int) -> Iterator[Finding]:
    for card in history.fitted:
        if is_repeat_offender(card, now):
            recent = incidents(card, now)
            evidence = f"{named(card)} has failed {len(recent)} times in {DAYS} days: {listed(recent)}."
            yield finding("gpu_repeat_offender", evidence + _tried(card, now), gpu=card.address)
        earlier = [each for each in card.faults if each.at < card.first_seen]
        if earlier and now - card.first_seen <= WINDOW:
            evidence = f"{named(card)} is back in this host, where it had {listed(earlier)}."
            yield finding("gpu_returned", evidence, gpu=card.address)
        elif card.untested:
            old = next((each for each in history.cards if card.replaces and each.uuid == card.replaces), None)
            place = f"has replaced {_number(old)}" if old else "is new"
            yield finding("gpu_replaced", f"{named(card)} {place}.", gpu=card.address)


def named(card: Card) -> str:
    return f"Card {_number(card)}" if card.serial or card.uuid else "The card in this slot"


def listed(faults: Sequence[Fault]) -> str:
    """Word them, the latest first."""
    return some(f"{each.code} on {day(each.at)}" for each in reversed(faults))


def day(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).date().isoformat()


def _number(card: Card) -> str:
    return f"{card.serial} ({card.uuid})" if card.serial else card.uuid


def _tried(card: Card, now: int) -> str:
    rungs = [each.rung for each in card.attempts if now - each.at <= WINDOW]
    return f" Tried: {', '.join(f'{rungs.count(each)} x {each}' for each in dict.fromkeys(rungs))}." if rungs else ""
