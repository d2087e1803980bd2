"""Judging Fabric Manager against the host's topology."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..basics import systemd
from ..basics.findings import Finding, finding, quote
from ..host import topology
from ..host.boot_order import FABRIC_MANAGER as UNIT
from ..host.observation import Observation


def findings(host: Observation, from_gpus: Sequence[Finding]) -> Iterator[Finding]:
    """Name what keeps the fabric down. An HGX A100 reports no fabric state, so the service itself is checked."""
    if topology.FABRIC_MANAGER_PROCESS in host.workload.services or not host.loaded:
        return
    unit = systemd.show(UNIT, "LoadState", "ActiveState")
    fabric = topology.fabric(host.gpus)
    said = f" Its last words: {quote(' '.join(systemd.log(UNIT)[-2:]))}." if unit["ActiveState"] == "failed" else ""
    if fabric in (topology.NVSWITCH, topology.NVLINK_5):
        state = "is not installed" if unit["LoadState"] != "loaded" else "is not running"
        lacking = [name for name in topology.MODULES.get(fabric, ()) if not os.path.isdir(f"/sys/module/{name}")]
        modules = f" It needs the kernel module {lacking[0]}, which is not loaded." if lacking else ""
        yield finding("fabric_not_ready", f"The host has NVSwitches, and Fabric Manager {state}.{said}{modules}")
    elif said and not any(each.code == "fabric_not_ready" for each in from_gpus):
        yield finding("fabric_manager_unneeded", f"{UNIT} has failed.{said}")
