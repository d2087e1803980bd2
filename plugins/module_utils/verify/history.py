"""What each GPU did before, kept in the host's record."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..basics.record import Record
from .model import RIGHT, Device, Measurement

SECTION = "verification"
RESULTS_KEPT = 4
TRACKS_KEPT = 6
"""For each GPU: one at each level, under two sets of settings."""
GPUS_KEPT = 64
"""Eight GPUs and seven MIG instances of each."""


@dataclass(frozen=True)
class Result:
    at: int
    driver: str
    kernel: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Mark:
    value: float
    at: int


@dataclass(frozen=True)
class Track:
    """One GPU in one slot, under one probe at one level and settings. It exists once the GPU has answered rightly."""

    name: str
    pci_address: str
    level: str
    probe: str
    good: list[Result] = field(default_factory=list)
    """The latest results with nothing against them, oldest first."""
    best: dict[str, Mark] = field(default_factory=dict)
    """These only rise, so that many small losses add up to one that is seen."""
    accepted: bool = False
    """Whether the owner has said that this GPU may be slower than others."""
    settings: str = ""

    def is_like(self, name: str, measurement: Measurement) -> bool:
        return (self.name, self.level, self.probe) == (name, measurement.level, measurement.probe)


@dataclass(frozen=True)
class History:
    gpus: dict[str, list[Track]] = field(default_factory=dict)
    """By UUID. Both the GPUs and their tracks are in the order of their latest use."""

    def of(self, device: Device, measurement: Measurement) -> Track | None:
        place = device.pci_address, device.settings
        alike = (each for each in self.gpus.get(device.uuid, []) if each.is_like(device.name, measurement))
        return next((each for each in alike if (each.pci_address, each.settings) == place), None)

    def after(
        self, measurement: Measurement, good: Collection[str], failed: Collection[str], accept: bool = False
    ) -> History:
        """Add a measurement. `good` has the UUIDs with nothing against them, and `failed` those that it condemned."""
        gpus = dict(self.gpus)
        for device in measurement.devices:
            if device.outcome != RIGHT:
                continue
            old = self.of(device, measurement)
            new = Track(device.name, device.pci_address, measurement.level, measurement.probe, settings=device.settings)
            if accept and device.uuid in good:
                new = replace(new, accepted=True)
            elif old:
                new = old
            # A GPU that failed for its figures must not pass the next time as one that always had them.
            if device.uuid not in failed:
                new = replace(new, best=_raised(new.best, device.figures, measurement.at))
            if device.uuid in good:
                result = Result(measurement.at, measurement.driver, measurement.kernel, device.figures)
                new = replace(new, good=[*new.good, result][-RESULTS_KEPT:])
            others = [each for each in gpus.pop(device.uuid, []) if each is not old]
            gpus[device.uuid] = [*others, new][-TRACKS_KEPT:]
        return History(dict(list(gpus.items())[-GPUS_KEPT:]))


def recorded(record: Record) -> History:
    return record.get(SECTION, History) or History()


def _raised(best: dict[str, Mark], figures: dict[str, float], at: int) -> dict[str, Mark]:
    higher = {name: value for name, value in figures.items() if name not in best or value > best[name].value}
    return best | {name: Mark(value, at) for name, value in higher.items()}
