"""Driver branches and their ends of life, as NVIDIA listed them in December 2026."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date

from ..basics import versions
from ..basics.findings import Finding, finding
from ..host.pci import PciGpu
from . import hardware

SUPPORTED_UNTIL = {580: date(2028, 6, 30), 595: date(2027, 3, 31), 620: date(2029, 9, 30)}


def warnings(version: str, gpus: Sequence[PciGpu], today: date) -> Iterator[Finding]:
    branch = versions.branch(version)
    alive = [each for each, end in SUPPORTED_UNTIL.items() if end >= today]
    if branch > max(SUPPORTED_UNTIL):
        yield finding("driver_untested", f"The driver is of branch {branch}.")
    elif branch not in alive:
        usable = ", ".join(str(each) for each in alive if not hardware.objection(gpus, each, "")) or "none"
        yield finding("branch_ended", f"The driver is of branch {branch}. Supported branches for these GPUs: {usable}.")
    for gpu in [gpu for gpu in gpus if hardware.architecture(gpu) is hardware.UNKNOWN][:1]:
        yield finding("driver_untested", f"The GPU has PCI id {gpu.device_id:04x}.", gpu=gpu.address)
