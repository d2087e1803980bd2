"""How the host's GPUs are linked, which decides the fabric services that they need."""

from __future__ import annotations

import glob
from collections.abc import Collection, Sequence

from ..basics.files import read_value
from . import pci
from .pci import PciGpu

NVSWITCH, NVLINK_5, MULTI_NODE = "nvswitch", "nvlink5", "multi-node"
FIRST_BLACKWELL = 0x2900
# From pci.ids: in each generation, the GPUs that are joined to a Grace or Vera CPU have a block of ids of their own.
RACK_SCALE = (*range(0x2940, 0x2980), *range(0x3040, 0x3080), 0x31A1, *range(0x31C0, 0x3200))
ALWAYS_RECOGNISED = (0x2901, 0x2941, 0x3182, 0x31C2)
MODULES = {NVLINK_5: ("mlx5_ib", "ib_umad")}
FABRIC_MANAGER_PROCESS = "nv-fabricmanager"[:15]


def fabric(gpus: Sequence[PciGpu]) -> str | None:
    if pci.has_nvswitch(pci.DEVICES):
        return NVSWITCH
    if any(gpu.device_id in RACK_SCALE for gpu in gpus):
        return MULTI_NODE  # Its Fabric Manager runs on the switch trays.
    # NVLink 5 switches are not on PCI: they are managed through ConnectX bridges, whose product data says so.
    # That data is slow to read, so hosts with older GPUs are spared.
    if any(gpu.device_id >= FIRST_BLACKWELL for gpu in gpus):
        bridges = glob.glob(f"{pci.DEVICES}/*/vpd")
        mellanox = (path for path in bridges if read_value(path.replace("/vpd", "/vendor")) == "0x15b3")
        return NVLINK_5 if any("SW_MNG" in read_value(path) for path in mellanox) else None
    return None


def can_wait(found: str, gpus: Sequence[PciGpu], services: Collection[str]) -> bool:
    """Tell whether a driver that release 0.1.0 recorded without this fabric still serves, until its next change."""
    was_overlooked = found != NVSWITCH and not any(gpu.device_id in ALWAYS_RECOGNISED for gpu in gpus)
    return was_overlooked and (found == MULTI_NODE or FABRIC_MANAGER_PROCESS in services)


def slot_width(address: str | None) -> int | None:
    """Return how many lanes the port above a GPU has. A virtual machine shows none, or a made-up x32."""
    width = read_value(f"{pci.DEVICES}/{address}/../max_link_width")
    return int(width) if width in ("1", "2", "4", "8", "16") else None
