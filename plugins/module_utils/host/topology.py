"""How the host's GPUs are linked, which decides the fabric services that they need."""

from __future__ import annotations

import glob
from collections.abc import Sequence

from ..basics.files import read_value
from . import pci
from .pci import PciGpu

NVSWITCH, NVLINK_5, MULTI_NODE = "nvswitch", "nvlink5", "multi-node"
HGX_BLACKWELL = (0x2901, 0x3182)
GRACE_BLACKWELL = (0x2941, 0x31C2)
MODULES = {NVLINK_5: ("mlx5_ib", "ib_umad")}


def fabric(gpus: Sequence[PciGpu]) -> str | None:
    if pci.has_nvswitch():
        return NVSWITCH
    if any(gpu.device_id in GRACE_BLACKWELL for gpu in gpus):
        return MULTI_NODE  # Its Fabric Manager runs on the switch trays.
    # NVLink 5 switches are not on PCI: they are managed through ConnectX bridges, whose product data says so.
    if any(gpu.device_id in HGX_BLACKWELL for gpu in gpus):
        bridges = glob.glob(f"{pci.DEVICES}/*/vpd")
        mellanox = (path for path in bridges if read_value(path.replace("/vpd", "/vendor")) == "0x15b3")
        return NVLINK_5 if any("SW_MNG" in read_value(path) for path in mellanox) else None
    return None
