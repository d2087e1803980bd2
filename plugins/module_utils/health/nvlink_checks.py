"""Judging each GPU's NVLinks against those of the host's other GPUs. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..basics.findings import Finding, finding, some
from ..host.pci import PciGpu
from . import growth, nvlink
from .smi import Calls
from .smi_xml import Reading

WHOLE_MESH = 8
STANDS_OUT = 10


def findings(calls: Calls, readings: Sequence[Reading], on_pci: Sequence[PciGpu], uptime: float) -> Iterator[Finding]:
    if calls.link_hang:
        yield finding("check_incomplete", f"Could not check NVLink: {calls.link_hang}")
    if calls.links:
        yield from _inactive(nvlink.states(calls.links.stdout), readings, on_pci)
    if calls.link_errors:
        yield from _errors(calls.link_errors.stdout, readings, uptime)


def _inactive(
    states: dict[str, dict[int, bool]], readings: Sequence[Reading], on_pci: Sequence[PciGpu]
) -> Iterator[Finding]:
    devices = {gpu.address: gpu for gpu in on_pci}
    models: dict[str, dict[str, dict[int, bool]]] = defaultdict(dict)
    for gpu in readings:
        links = states.get(gpu.text("uuid") or "")
        # MIG mode switches a GPU's links off.
        if links is not None and gpu.address in devices and gpu.text("mig_mode/current_mig") != "Enabled":
            models[gpu.text("product_name") or ""][str(gpu.address)] = links
    is_partial = len(readings) < len(on_pci) or (len(readings) < WHOLE_MESH and any(gpu.is_guest for gpu in readings))
    for name, members in models.items():
        most = max(sum(links.values()) for links in members.values())
        for address, links in members.items():
            up = sum(links.values())
            # Before Ampere a board is an uneven mesh, so in a part of one the counts differ by design.
            if is_partial and devices[address].device_id < nvlink.FIRST_AMPERE:
                continue
            if up < most and (up or nvlink.is_on_a_board(devices[address], name)):
                down = some((str(number) for number, is_up in links.items() if not is_up), 18)
                evidence = f"It has {up} active NVLinks, where another {name} of this host has {most}."
                yield finding("nvlink_degraded", evidence + (f" Inactive: {down}." if down else ""), gpu=address)


def _errors(output: str, readings: Sequence[Reading], uptime: float) -> Iterator[Finding]:
    """The counters start from nothing when the driver loads, so each one is its own growth since the boot."""
    counters = list(nvlink.counters(output))
    values = defaultdict(list)
    for _uuid, _link, name, value in counters:
        values[name].append(value)
    usual = {name: sorted(each)[(len(each) - 1) // 2] for name, each in values.items()}
    grown = defaultdict(list)
    for uuid, link, name, value in counters:
        if (limit := _limit(name)) and limit.is_reached(value, uptime) and value > STANDS_OUT * usual[name]:
            grown[uuid].append(f"{value:,} {name} on link {link}")
    for gpu in readings:
        if seen := grown.get(gpu.text("uuid") or ""):
            evidence = f"In the {growth.span(uptime)} since the boot it has counted {some(seen)}."
            yield finding("nvlink_errors", evidence, gpu=gpu.address)


def _limit(name: str) -> growth.Limit | None:
    """Return None for traffic, and for the errors that forward error correction mends as a matter of course."""
    words = name.lower().split()
    if "recovery" in words:
        return growth.RECOVERIES
    return growth.ERRORS if "errors" in words and not {"fec", "raw"} & set(words) else None
