"""Judging the PCIe settings that keep a GPU from reaching its neighbours directly, on bare metal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..basics.files import read_value
from ..basics.findings import Finding, finding, some
from ..host import pci, rdma
from ..host.observation import Observation
from . import nvlink
from .smi_xml import Reading

CPU_INFO = Path("/proc/cpuinfo")
# From Linux's pci_regs.h.
FIRST_EXTENDED, MOST_CAPABILITIES, ACS = 0x100, 64, 0x0D
REDIRECTS, DIRECT_TRANSLATED = 0x04 | 0x08, 0x40
MELLANOX = "0x15b3"


def findings(host: Observation, readings: Sequence[Reading], ports: Sequence[rdma.Port]) -> Iterator[Finding]:
    # A host of virtual machines needs both settings, and so does a Grace CPU.
    if host.system.machine != "x86_64" or any(gpu.passed_through for gpu in host.gpus):
        return
    names = {gpu.address: gpu.text("product_name") or "" for gpu in readings}
    gpus = [gpu for gpu in host.own_gpus if gpu.address in names]
    cards = [gpu.address for gpu in gpus if not nvlink.is_on_a_board(gpu, names[gpu.address])]
    up = [port for port in ports if port.serves_jobs and port.address]
    paths = {each: _bridges(each) for each in (*(gpu.address for gpu in gpus), *(str(port.address) for port in up))}
    redirecting: set[str] = set()
    translated = []
    for gpu in gpus:
        peers = {*(str(port.address) for port in up), *(cards if gpu.address in cards else ())} - {gpu.address}
        crossed = {each for peer in peers for each in _between(paths[gpu.address], paths[peer])}
        redirecting |= {each for each in crossed - redirecting if _redirects(each)}
        has_peers = crossed or any(port.layer == rdma.INFINIBAND for port in up)
        if has_peers and read_value(pci.DEVICES / gpu.address / "iommu_group/type").startswith("DMA"):
            translated.append(gpu.address)
    if not (redirecting or translated) or any(gpu.is_guest for gpu in readings) or _is_virtual():
        return
    if redirecting:
        evidence = f"ACS sends traffic between neighbours through the CPU at the ports {some(sorted(redirecting))}."
        yield finding("peer_traffic_hindered", evidence)
    if translated:
        remedy = "Boot with iommu=pt, or switch the IOMMU off in the firmware."
        yield finding("peer_traffic_hindered", f"The IOMMU translates addresses for {some(translated)}.", remedy=remedy)


def _bridges(address: str) -> list[str]:
    """Return the ports above a device, from the root port down."""
    return [part for part in (pci.DEVICES / address).resolve().parent.parts if pci.address_in(part) == part]


def _between(one: list[str], other: list[str]) -> list[str]:
    """Return the switch ports that traffic between two devices crosses, or none if it passes the CPU anyway."""
    return sorted(set(one) ^ set(other)) if one and one[:1] == other[:1] else []


def _redirects(bridge: str) -> bool:
    if read_value(pci.DEVICES / bridge / "vendor") == MELLANOX:  # The switch inside a ConnectX has rules of its own.
        return False
    # Unbuffered, since each word is fetched from the device. Only root can read this far.
    with suppress(OSError), open(pci.DEVICES / bridge / "config", "rb", buffering=0) as space:
        at = FIRST_EXTENDED
        for _capability in range(MOST_CAPABILITIES):
            space.seek(at)
            words = int.from_bytes(space.read(8), "little")
            if words & 0xFFFF == ACS:
                return bool(words >> 48 & REDIRECTS) and not words >> 48 & DIRECT_TRANSLATED
            if (at := words >> 20 & 0xFFC) < FIRST_EXTENDED:
                break
    return False


def _is_virtual() -> bool:
    return bool(re.search(r"^flags\s*:.*\bhypervisor\b", read_value(CPU_INFO), re.MULTILINE))
