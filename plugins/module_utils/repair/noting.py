"""Bringing the GPUs' history up to date with a health reading or a verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ..basics import record as records
from ..basics.codes.entry import CONFIGURATION, FATAL
from ..basics.findings import Finding, Refusal
from ..host.observation import Observation
from ..verify.model import FAILED, PASSED, RIGHT, UNVERIFIED, Verdict
from . import history as histories
from .history import KEPT, LONGEST_TEXT, REPLACE, Card, Counters, Fault, GpuHistory, Test

if TYPE_CHECKING:
    from ..health.assess import Health

DAY = 86_400
DETAILS = ("serial", "name", "part_number", "vbios")


def remember(health: Health, host: Observation, now: int) -> None:
    """Store what is new. A busy or full host is left for the next reading, which must not fail over this."""
    with suppress(Refusal, OSError), records.opened(writable=True, patience=0) as record:
        old = histories.recorded(record)
        if (new := after(old, health, host, now)) != old and not record.damage:  # A write would hide the damage.
            record.put(histories.SECTION, new)


def after(history: GpuHistory, health: Health, host: Observation, now: int) -> GpuHistory:
    """Return the history with this reading in it."""
    answered = {gpu.pci_address: gpu for gpu in health.gpus if gpu.pci_address and gpu.uuid}
    seen = [
        Card(address, gpu.uuid or "", **{name: getattr(gpu, name) or "" for name in DETAILS})  # type: ignore[arg-type]
        for address, gpu in answered.items()
    ]
    found = _faults(health.findings, now, health.driver_version or "")
    on_pci = [gpu.address for gpu in host.gpus]
    history = _with_cards(history, seen, on_pci, now).with_slots([*on_pci, *filter(None, found)], now)
    is_whole = all(each.code != "check_incomplete" for each in health.findings)

    def noted(card: Card) -> Card:
        gpu = answered.get(card.address)
        faults = _merged(card.faults, found.get(card.address, []), now if gpu and is_whole else 0)
        return replace(card, faults=faults, counters=_sampled(card.counters, gpu.counters if gpu else {}, now))

    cards = [each if each.removed else noted(each) for each in history.cards]
    of_host = _merged(history.faults, found.get(None, []), now if answered and is_whole else 0)
    return _trimmed(replace(history, faults=of_host), cards)


def after_test(history: GpuHistory, verdict: Verdict) -> GpuHistory:
    measured, now = verdict.measurement, verdict.measurement.at
    whole = [each for each in measured.devices if not each.uuid.startswith("MIG-")]
    seen = [Card(each.pci_address, each.uuid, name=each.name) for each in whole]
    history = _with_cards(history, seen, [], now).with_slots([each.pci_address for each in measured.devices], now)
    found = _faults(verdict.findings, now, measured.driver, by_probe=True)

    def noted(card: Card) -> Card:
        outcomes = {each.outcome for each in measured.devices if each.pci_address == card.address}
        if card.removed or not outcomes:
            return card
        against = [each for each in verdict.findings if each.gpu == card.address]
        status = FAILED if any(each.fatal for each in against) else PASSED if outcomes == {RIGHT} else UNVERIFIED
        test = Test(now, measured.level, status, list(dict.fromkeys(each.code for each in against)))
        faults = _merged(card.faults, found.get(card.address, []), now if status == PASSED else 0, by_probe=True)
        untested = card.untested and status == UNVERIFIED
        return replace(card, tests=[*card.tests, test][-KEPT:], faults=faults, untested=untested)

    return replace(history, cards=list(map(noted, history.cards)))


def without(history: GpuHistory, on_pci: Collection[str], now: int) -> GpuHistory:
    """Take the cards that are not on the bus for removed."""
    return _trimmed(history, [each if each.address in on_pci else _removed(each, now) for each in history.cards])


def _with_cards(history: GpuHistory, seen: Sequence[Card], on_pci: Collection[str], now: int) -> GpuHistory:
    """Follow each card by its UUID, since a firmware update can renumber the bus."""
    known = {each.uuid: each for each in history.cards if each.uuid}
    fitted, adopted = [], []
    for card in seen:
        before, old = history.card_at(card.address), known.get(card.uuid)
        is_condemned = before and any(each.rung == REPLACE for each in before.attempts)
        if not old and before and not before.uuid and not is_condemned:  # It answers for the first time.
            adopted.append(old := before)
        if not old or old.removed:
            arrival = {"first_seen": now, "removed": 0, "replaces": before.uuid if before else ""}
            old = replace(old or card, **arrival, untested=bool(before or known))  # type: ignore[arg-type]
        details = {name: getattr(card, name) or getattr(old, name) for name in DETAILS}
        fitted.append(replace(old, address=card.address, uuid=card.uuid, **details))
    uuids, slots = {each.uuid for each in seen}, {each.address for each in seen}
    # A card that is off the bus keeps its slot, unless the host has as many as ever in other slots.
    is_complete = len(on_pci) >= len(history.fitted)
    rest = [
        _removed(each, now) if each.address in slots or (is_complete and each.address not in on_pci) else each
        for each in history.cards
        if each.uuid not in uuids and each not in adopted
    ]
    return _trimmed(history, [*rest, *fitted])


def _removed(card: Card, now: int) -> Card:
    faults = [replace(each, ended=each.ended or now) for each in card.faults]
    return card if card.removed else replace(card, removed=now, untested=False, faults=faults)


def _trimmed(history: GpuHistory, cards: Sequence[Card]) -> GpuHistory:
    gone = [each for each in cards if each.removed and (each.uuid or each.faults or each.attempts)]
    # Cards that have failed are the last to be forgotten.
    kept = sorted(gone, key=lambda each: (bool(each.faults), each.removed))[-KEPT:]
    fitted = sorted((each for each in cards if not each.removed), key=lambda each: each.address)
    return replace(history, cards=[*kept, *fitted])


def _faults(
    findings: Iterable[Finding], now: int, driver: str, by_probe: bool = False
) -> dict[str | None, list[Fault]]:
    """A waiver does not undo a fault, and a mistake in the configuration is none of the GPU's."""
    found: dict[str | None, dict[str, Fault]] = {}
    for each in findings:
        if each.severity == FATAL and each.kind != CONFIGURATION:
            evidence = " ".join(one.evidence for one in (each, *each.consequences))[:LONGEST_TEXT]
            found.setdefault(each.gpu, {}).setdefault(each.code, Fault(each.code, now, evidence, driver, 0, by_probe))
    return {gpu: list(faults.values()) for gpu, faults in found.items()}


def _merged(old: Sequence[Fault], found: Sequence[Fault], ending: int, by_probe: bool = False) -> list[Fault]:
    """With `ending`, that is when the open faults ended which this kind of check no longer finds."""
    codes = {each.code for each in found}
    kept = [
        each if each.ended or each.by_probe != by_probe or each.code in codes else replace(each, ended=ending)
        for each in old
    ]
    lasting = {each.code for each in kept if not each.ended}
    return [*kept, *(each for each in found if each.code not in lasting)][-KEPT:]


def _sampled(old: Sequence[Counters], values: dict[str, int], now: int) -> list[Counters]:
    """Keep the first sample, and about one a day of the latest that differ."""
    if not values or (old and old[-1].values == values):
        return list(old)
    is_recent = len(old) > 1 and now - old[-2].at < DAY
    samples = [*(old[:-1] if is_recent else old), Counters(now, values)]
    return [samples[0], *samples[1:][1 - KEPT :]]
