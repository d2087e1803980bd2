"""Faults that a reset, a reboot or a loss of power ends. Each of these also ends what a milder one would."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from .machine import Machine

RESET, REBOOT, POWER_CYCLE, NOTHING = CURES = ("reset", "reboot", "power_cycle", "nothing")
COLD_START = Path("/run/lab/cold-start")
# After the formats in NVIDIA/open-gpu-kernel-modules.
XIDS = {
    48: "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at partition 6.",
    79: "GPU has fallen off the bus.",
    119: "Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected function 76 (GSP_RM_CONTROL).",
}


def xid_line(address: str, number: int) -> str:
    return f"NVRM: Xid (PCI:{address.removesuffix('.0')}): {number}, pid='<unknown>', name=<unknown>, {XIDS[number]}"


def at_boot(machine: Machine) -> list[str]:
    return apply(machine, POWER_CYCLE if COLD_START.exists() else REBOOT, [gpu.address for gpu in machine.gpus])


def apply(machine: Machine, cure: str, addresses: Collection[str]) -> list[str]:
    """End the faults of these GPUs that this cures, and return the Xids that the others log again."""
    concerned = [each for each in machine.curable if machine.faults.get(each.fault) in addresses]
    cured = [each for each in concerned if CURES.index(each.cured_by) <= CURES.index(cure)]
    for each in cured:
        machine.curable.remove(each)
        del machine.faults[each.fault]
    if cured:
        machine.save()
    return [xid_line(machine.faults[each.fault], each.xid) for each in concerned if each.xid and each not in cured]
