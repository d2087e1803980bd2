"""Choosing the results of a pool that its other nodes are compared with. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils.host.observation import Observation
from ...module_utils.verify.model import PASSED, Measurement, Verdict

MOST_HOSTS, MOST_DEVICES = 5, 8
"""For each kind of host and each level, so that the size of a round does not grow with the fleet."""


def kind_of(pool: str, host: Observation) -> str:
    return " ".join([pool, *sorted({f"{gpu.device_id:04x}" for gpu in host.own_gpus})])


def choose(results: Iterable[tuple[str, Verdict]]) -> dict[str, list[Measurement]]:
    """Return for each kind of host its latest results with nothing against them."""
    good = [(kind, each.measurement) for kind, each in results if each.status == PASSED and not each.findings]
    chosen: dict[str, list[Measurement]] = {}
    for kind, measurement in sorted(good, key=lambda each: -each[1].at):
        kept = chosen.setdefault(kind, [])
        if sum(each.level == measurement.level for each in kept) < MOST_HOSTS:
            # One for each slot and model: the MIG instances of one GPU must not crowd out the other GPUs.
            devices = {(each.pci_address, each.name): each for each in measurement.devices}
            kept.append(replace(measurement, devices=list(devices.values())[:MOST_DEVICES]))
    return chosen
