"""Each GPU as a vendor knows it, and whether NVIDIA would replace it. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...module_utils.health.smi_xml import Reading
from ...module_utils.repair.history import Card
from .case import Case

# From NVIDIA's "GPU Memory Error Management". The flags decide, since the counts behind them are kept for each bank.
CRITERIA = {
    "the row-remapping failure flag": "remapped_rows/remapped_row_failure",
    "the SRAM threshold flag": "ecc_errors/aggregate/sram_threshold_exceeded",
}
RETIRED = [f"retired_pages/{cause}_retirement/retired_count" for cause in ("multiple_single_bit", "double_bit")]
MOST_RETIRED = 60


@dataclass(frozen=True)
class Gpu:
    card: Card
    slot: str
    readings: list[tuple[str, Reading]]
    """This card's, the latest first, each with its folder in the bundle."""

    def text(self, *paths: str) -> str:
        return next(filter(None, (reading.text(*paths) for _folder, reading in self.readings)), "")

    @property
    def name(self) -> str:
        return self.text("product_name") or self.card.name or "unknown model"

    @property
    def serial(self) -> str:
        return self.text("serial") or self.card.serial or "unknown"

    @property
    def place(self) -> str:
        module = self.text("platformInfo/module_id", "gpu_module_id")
        parts = [f"PCI {self.card.address}", self.slot and f"slot {self.slot}", module and f"module {module}"]
        return ", ".join(filter(None, parts))

    @property
    def identity(self) -> dict[str, str]:
        return {
            "Serial": self.serial,
            "Part number": self.text("board_part_number", "gpu_part_number") or self.card.part_number or "unknown",
            "VBIOS": self.text("vbios_version") or self.card.vbios or "unknown",
            "UUID": self.text("uuid") or self.card.uuid or "unknown",
        }

    @property
    def criteria_met(self) -> list[str]:
        met = [f"{name} is set" for name, path in CRITERIA.items() if self.text(path) == "Yes"]
        return met + ([f"{self._retired} pages are retired"] if (self._retired or 0) >= MOST_RETIRED else [])

    @property
    def verdict(self) -> str:
        read = {folder for folder, reading in self.readings if reading.text(*CRITERIA.values(), *RETIRED)}
        source = "" if "" in read or not read else f" The GPU does not say now; this is from {max(read)}."
        if met := self.criteria_met:
            return f"Met: {' and '.join(met)}. NVIDIA's field diagnostic has to confirm it.{source}"
        if not read:
            return "Unknown: the GPU's memory error flags could not be read."
        clear = [f"{name} is clear" for name, path in CRITERIA.items() if self.text(path)]
        pages = [] if self._retired is None else [f"{self._retired} pages are retired, where {MOST_RETIRED} qualify"]
        return f"None of those for memory is met: {' and '.join(clear + pages)}.{source}"

    @property
    def _retired(self) -> int | None:
        counts = [int(text) for path in RETIRED if (text := self.text(path)).isdecimal()]
        return sum(counts) if counts else None


def gpus(case: Case) -> list[Gpu]:
    """Also those that are off the bus, from the history and the saved evidence."""
    seen = case.seen
    cards = {card.address: card for card in seen.history.fitted} if seen else {}
    addresses = {*cards, *(each.address for each in case.readings.get("", [])), *(each.gpu for each in case.findings)}
    addresses |= {gpu.address for gpu in seen.host.gpus} if seen else set()
    return [
        _gpu(case, cards.get(address) or Card(address), seen.slots.get(address, "") if seen else "")
        for address in sorted(filter(None, addresses))
    ]


def _gpu(case: Case, card: Card, slot: str) -> Gpu:
    """The slot may have held another card when the evidence was saved, or when the history was last written."""
    readings = list(_at(case, card.address))
    uuids = {folder: reading.text("uuid") for folder, reading in readings}
    uuid = uuids.get("") or card.uuid or next(filter(None, uuids.values()), "")
    own = [(folder, reading) for folder, reading in readings if not folder or uuids[folder] == uuid]
    return Gpu(card if card.uuid in ("", uuid) else Card(card.address), slot, own)


def _at(case: Case, address: str) -> Iterator[tuple[str, Reading]]:
    for folder, readings in case.readings.items():
        yield from ((folder, each) for each in readings if each.address == address)
