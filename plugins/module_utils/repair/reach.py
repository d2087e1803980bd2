"""Which GPUs a reset must take along, after the section on --gpu-reset in nvidia-smi's manual. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..basics.findings import Refusal, some
from ..health import nvlink
from ..host import topology
from ..host.pci import PciGpu


class Reach(NamedTuple):
    gpus: list[str]
    whole_board: bool = False
    """Whether the NVSwitches are reset too. Then no GPU is named to nvidia-smi, and Fabric Manager is stopped."""


def of(wanted: Sequence[str], gpus: Sequence[PciGpu], fabric: str | None, fabric_manager_runs: bool) -> Reach:
    """Without any wanted GPU, the fault is the whole host's, and all of its own are reset."""
    own = {gpu.address: gpu for gpu in gpus if not gpu.set_aside}
    if not own or (absent := [each for each in wanted if each not in own]):
        which = some(absent) if own else "Every GPU"
        raise Refusal("gpu_reset_failed", f"{which} is off the PCI bus, or set aside, so the driver cannot reset it.")
    named = [own[each] for each in wanted or own]
    oldest = min(gpu.device_id for gpu in named)
    if fabric == topology.NVSWITCH:
        if oldest >= nvlink.FIRST_HOPPER or (oldest >= nvlink.FIRST_AMPERE and fabric_manager_runs):
            return Reach(sorted({gpu.address for gpu in named}))
        if aside := [gpu.address for gpu in gpus if gpu.set_aside]:
            evidence = f"These GPUs can only be reset all together, and that would include {some(aside)}, set aside."
            raise Refusal("gpu_reset_failed", evidence)
        return Reach(sorted(own), whole_board=True)
    # A sick GPU may not tell who its peers are, so all that can have links go together.
    if any(nvlink.has_links(gpu) and gpu.device_id < nvlink.FIRST_AMPERE for gpu in named):
        named += filter(nvlink.has_links, own.values())
    return Reach(sorted({gpu.address for gpu in named}))
