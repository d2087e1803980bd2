"""The GPUs' histories across the hosts of a run. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.repair import offenders
from ...module_utils.repair.history import Card, GpuHistory

COLUMNS = ("host", "gpu", "serial", "uuid", "incidents", "latest", "repairs")


def returned(
    histories: Mapping[str, GpuHistory], answering: Mapping[str, set[str]], now: int
) -> dict[str, list[Finding]]:
    """Find the cards that failed in one host and are in another now. `answering` has each host's UUIDs of this run."""
    in_use = {uuid for uuids in answering.values() for uuid in uuids}
    by_uuid: dict[str, tuple[str, Card]] = {}
    by_board: dict[tuple[str, str], tuple[str, Card]] = {}
    for name, history in histories.items():
        for card in history.cards:
            if card.faults and card.uuid not in answering.get(name, ()):
                by_uuid[card.uuid] = name, card
                # A board's other GPU is no suspect, so the serial number counts only if the UUID is found nowhere.
                if card.serial and card.uuid not in in_use:
                    by_board[card.serial, card.name] = name, card
    found: dict[str, list[Finding]] = {}
    for name, history in histories.items():
        for card in history.fitted:
            match = by_uuid.get(card.uuid) or by_board.get((card.serial, card.name))
            is_here = card.uuid in answering.get(name, ()) and now - card.first_seen <= offenders.WINDOW
            if match and match[0] != name and is_here:
                evidence = (
                    f"{offenders.named(card)} was in {match[0]}, where it had {offenders.listed(match[1].faults)}."
                )
                found.setdefault(name, []).append(finding("gpu_returned", evidence, gpu=card.address))
    return found


def offender_rows(histories: Mapping[str, GpuHistory], now: int) -> list[dict[str, str]]:
    """List the repeat offenders, the worst first."""
    cards = [(name, each) for name, history in histories.items() for each in history.fitted]
    worst = sorted(cards, key=lambda each: -len(offenders.incidents(each[1], now)))
    return [_row(name, card, now) for name, card in worst if offenders.is_repeat_offender(card, now)]


def _row(host: str, card: Card, now: int) -> dict[str, str]:
    recent = offenders.incidents(card, now)
    repairs = sum(now - each.at <= offenders.WINDOW for each in card.attempts)
    cells = (host, card.address, card.serial, card.uuid, str(len(recent)), offenders.listed(recent[-1:]), str(repairs))
    return {column: cell or "-" for column, cell in zip(COLUMNS, cells, strict=True)}
