"""Which GPUs have NVLink, and reading `nvidia-smi nvlink`. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..host.pci import PciGpu

# The device ids of the chips that have NVLink: GP100, GV100, TU102 and TU104 without the T4, GA100, GA102 without the
# A10, GH100, and the data-centre chips from Blackwell on.
CHIPS = (
    (0x15F0, 0x15FF),
    (0x1DB0, 0x1DBF),
    (0x1E00, 0x1EB1),
    (0x2080, 0x20FF),
    (0x2200, 0x2235),
    (0x2300, 0x237F),
    (0x2900, 0x297F),
    (0x3000, 0x31FF),
)
FIRST_AMPERE, FIRST_HOPPER = 0x2000, 0x2300
HEADING = re.compile(r"^GPU \d+: .*\(UUID: ([^)\s]+)\)[ \t]*$", re.MULTILINE)


def is_possible(gpus: Sequence[PciGpu]) -> bool:
    return sum(map(has_links, gpus)) > 1


def is_on_a_board(gpu: PciGpu, name: str) -> bool:
    """Tell a module, whose links are wired, from a card, which may well have no bridge."""
    is_card = gpu.device_id < FIRST_HOPPER or re.search(r"PCIe|NVL\b", name)
    return "SXM" in name or (has_links(gpu) and not is_card)


def states(output: str) -> dict[str, dict[int, bool]]:
    """Return whether each link is up, by its GPU's UUID. A GPU of which nothing is known is left out."""
    found = {}
    for uuid, text in _parts(output):
        links = re.findall(r"^\s*Link (\d{1,4}): (.*)", text, re.MULTILINE)
        if links or "all links are inactive" in text.lower():
            found[uuid] = {int(number): "inactive" not in state.lower() for number, state in links}
    return found


def counters(output: str) -> Iterator[tuple[str, int, str, int]]:
    """Yield the UUID, the link, the counter's name and its value. The names differ between generations."""
    for uuid, text in _parts(output):
        for link, name, value in re.findall(r"^\s*Link (\d{1,4}): ([^:\n]+): (\d{1,20})[ \t]*$", text, re.MULTILINE):
            yield uuid, int(link), name, int(value)


def has_links(gpu: PciGpu) -> bool:
    return any(low <= gpu.device_id <= high for low, high in CHIPS)


def _parts(output: str) -> Iterator[tuple[str, str]]:
    pieces = HEADING.split(output)
    return zip(pieces[1::2], pieces[2::2])
