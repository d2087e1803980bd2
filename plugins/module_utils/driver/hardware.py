"""Which drivers a GPU can use, known from its PCI device id."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..basics.findings import Refusal
from ..host.kernel_module import OPEN, PROPRIETARY
from ..host.pci import PciGpu

LAST_PROPRIETARY_BRANCH = 610
NO_END = 9999
EITHER = frozenset({OPEN, PROPRIETARY})
ONLY_OPEN = frozenset({OPEN})
ONLY_PROPRIETARY = frozenset({PROPRIETARY})


class Architecture(NamedTuple):
    name: str
    flavours: frozenset[str]
    first_branch: int
    last_branch: int
    id_ranges: tuple[tuple[int, int], ...]


ARCHITECTURES = (
    Architecture("Kepler or older", ONLY_PROPRIETARY, 0, 470, ((0, 0x133F),)),
    Architecture("Pascal", ONLY_PROPRIETARY, 0, 580, ((0x15C0, 0x15FF), (0x1700, 0x173F), (0x1B00, 0x1D7F))),
    Architecture("Volta", ONLY_PROPRIETARY, 0, 580, ((0x1D80, 0x1DFF),)),
    Architecture("Maxwell", ONLY_PROPRIETARY, 0, 580, ((0x1340, 0x1AFF),)),
    Architecture("Turing", EITHER, 410, NO_END, ((0x1E00, 0x1FFF), (0x2180, 0x21FF))),
    Architecture("Grace Hopper", ONLY_OPEN, 535, NO_END, ((0x2342, 0x2342), (0x2348, 0x2348))),
    Architecture("Hopper", EITHER, 525, NO_END, ((0x2300, 0x23FF),)),
    Architecture("Ampere", EITHER, 450, NO_END, ((0x2000, 0x25FF),)),
    Architecture("Ada", EITHER, 525, NO_END, ((0x2600, 0x28FF),)),
    Architecture("Rubin", ONLY_OPEN, 615, NO_END, ((0x3000, 0x30FF),)),
    Architecture("Blackwell", ONLY_OPEN, 570, NO_END, ((0x2900, 0x2FFF), (0x3180, 0x33FF))),
)
UNKNOWN = Architecture("newer than this release knows", ONLY_OPEN, 570, NO_END, ())


def architecture(gpu: PciGpu) -> Architecture:
    """Return the first entry that has the id: narrow ranges stand before the wide ones around them."""
    return next(
        (each for each in ARCHITECTURES for low, high in each.id_ranges if low <= gpu.device_id <= high), UNKNOWN
    )


def describe(gpu: PciGpu) -> str:
    return f"GPU {gpu.address} ({architecture(gpu).name}, id {gpu.device_id:04x})"


def module_flavour(gpus: Sequence[PciGpu], requested: str) -> str:
    """Choose the kernel module that every GPU in the host can use."""
    usable = EITHER if requested == "auto" else frozenset({requested})
    usable = usable.intersection(*(architecture(gpu).flavours for gpu in gpus))
    if not usable:
        needs = {flavours: gpu for gpu in reversed(gpus) if (flavours := architecture(gpu).flavours) != EITHER}
        evidence = "; ".join(f"{describe(gpu)} needs the {min(flavours)} module" for flavours, gpu in needs.items())
        raise Refusal("driver_unsupported", f"{evidence}.")
    return OPEN if OPEN in usable else PROPRIETARY


def objection(gpus: Sequence[PciGpu], branch: int, flavour: str) -> str | None:
    """Say why the branch cannot serve these GPUs, or return None if it can."""
    for gpu in gpus:
        if branch > architecture(gpu).last_branch:
            return f"{describe(gpu)} is supported only up to branch {architecture(gpu).last_branch}"
        if branch < architecture(gpu).first_branch:
            return f"{describe(gpu)} needs branch {architecture(gpu).first_branch} or later"
    if flavour == PROPRIETARY and branch > LAST_PROPRIETARY_BRANCH:
        return f"branches after {LAST_PROPRIETARY_BRANCH} have no proprietary module"
    return None
