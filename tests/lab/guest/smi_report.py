"""The table and the XML that the stand-in nvidia-smi prints."""

from __future__ import annotations

import time
from pathlib import Path
from xml.etree import ElementTree

from . import smi_settings
from .machine import Gpu, Machine

CUDA = {"550": "12.4", "620": "13.5", "570": "12.8", "580": "13.0", "590": "13.1", "595": "13.2"}
FABRIC_UP = Path("/run/lab/kernel/driver/nvidia/fabric")
PERSISTENT = Path("/run/nvidia-persistenced/persistent")
RULE = "+" + "-" * 41 + "+" + "-" * 24 + "+" + "-" * 22 + "+"
LINK_SPEEDS = {"Hopper": 26.562, "Blackwell": 53.125}
LINK_COUNTERS = {"Hopper": ("Replay", "Recovery", "CRC"), "Blackwell": ("Local link integrity", "Effective", "Symbol")}
MEMORY_ERRORS_SINCE_AMPERE = {
    "ecc_errors/volatile/dram_uncorrectable": ("ecc_uncorrectable", "0", "2"),
    "ecc_errors/aggregate/dram_uncorrectable": ("ecc_uncorrectable", "0", "2"),
    "remapped_rows/remapped_row_pending": ("repair_pending", "No", "Yes"),
    "remapped_rows/remapped_row_failure": ("remap_failed", "No", "Yes"),
    "mig_mode/current_mig": ("mig_enabled", "Disabled", "Enabled"),
    "mig_mode/pending_mig": ("mig_enabled", "Disabled", "Enabled"),
}
MEMORY_ERRORS_BEFORE_AMPERE = {
    "ecc_errors/volatile/double_bit/total": ("ecc_uncorrectable", "0", "2"),
    "retired_pages/pending_retirement": ("repair_pending", "No", "Yes"),
}
# Element path: the fault that changes it, its sound value, its value under the fault.
READINGS = {
    "gpu_recovery_action": ("reset_required", "None", "Reset"),
    "clocks_event_reasons/clocks_event_reason_hw_thermal_slowdown": ("overheating", "Not Active", "Active"),
    "pci/pci_gpu_link_info/link_widths/current_link_width": ("link_narrowed", "16x", "4x"),
    "fabric/state": ("fabric_down", "N/A", "In Progress"),
}


def table(gpus: dict[int, Gpu], version: str) -> str:
    title = f"NVIDIA-SMI {version:<22} Driver Version: {version:<14} CUDA Version: {CUDA[version[:3]]}"
    lines = [time.ctime(), "+" + "-" * 89 + "+", f"| {title:<87} |", RULE]
    lines.append(f"| {'GPU  Name':<39} | {'Bus-Id':<22} | {'Memory-Usage':>20} |")
    lines.append("|" + RULE[1:-1].replace("-", "=") + "|")
    for index, gpu in enumerate(gpus.values()):
        lines += [f"| {index:>3}  {gpu.name:<34} | {gpu.bus_id:<22} | {f'0MiB / {gpu.memory_mib}MiB':>20} |", RULE]
    return "\n".join(lines)


def xml(machine: Machine, gpus: dict[int, Gpu], version: str) -> str:
    log = ElementTree.Element("nvidia_smi_log")
    _set(log, "driver_version", version)
    _set(log, "cuda_version", CUDA[version[:3]])
    _set(log, "attached_gpus", len(gpus))
    for minor, gpu in gpus.items():
        element = ElementTree.SubElement(log, "gpu", id=gpu.bus_id)
        for path, value in _readings(machine, gpu, minor).items():
            _set(element, path, value)
        clocks = next(element.iter("supported_mem_clock"))
        ElementTree.SubElement(clocks, "supported_graphics_clock").text = smi_settings.highest_clock(gpu)
        devices = ElementTree.SubElement(element, "mig_devices")
        for at, _instance in enumerate(smi_settings.instances(gpu)):
            device = ElementTree.SubElement(devices, "mig_device")
            for name, number in {"index": at, "gpu_instance_id": at + 1, "compute_instance_id": 0}.items():
                _set(device, name, number)
        ElementTree.SubElement(element, "processes")
    ElementTree.indent(log, "\t")
    doctype = f'<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v{12 if version < "580" else 13}.dtd">'
    return f'<?xml version="1.0" ?>\n{doctype}\n{ElementTree.tostring(log, "unicode")}'


def text(machine: Machine, gpus: dict[int, Gpu]) -> str:
    lines = ["==============NVSMI LOG=============="]
    for minor, gpu in gpus.items():
        lines += [
            f"GPU {gpu.bus_id}",
            *(f"    {path:<50}: {each}" for path, each in _readings(machine, gpu, minor).items()),
        ]
    return "\n".join(lines)


def _readings(machine: Machine, gpu: Gpu, minor: int) -> dict[str, object]:
    memory = MEMORY_ERRORS_SINCE_AMPERE if gpu.device_id >= 0x2080 else MEMORY_ERRORS_BEFORE_AMPERE
    return {
        "product_name": gpu.name,
        "product_architecture": gpu.architecture,
        "persistence_mode": "Enabled" if PERSISTENT.exists() else "Disabled",
        "serial": gpu.serial,
        "uuid": gpu.uuid,
        "minor_number": minor,
        "vbios_version": "96.00.74.00.1C",
        "board_part_number": f"900-2{gpu.device_id:04X}-0000-000",
        "pci/pci_device_id": f"{gpu.device_id:04X}10DE",
        "pci/pci_bus_id": gpu.bus_id,
        "pci/pci_gpu_link_info/link_widths/max_link_width": "16x",
        "fb_memory_usage/total": f"{gpu.memory_mib} MiB",
        **{path: bad if machine.has(fault, gpu) else good for path, (fault, good, bad) in (READINGS | memory).items()},
        **({"fabric/state": "Completed" if FABRIC_UP.exists() else "In Progress"} if machine.switches else {}),
        **smi_settings.readings(gpu),
    }


def nvlink(machine: Machine, gpus: dict[int, Gpu], errors: bool) -> str:
    """Follows test/data/{good,bad}_nvlink_status.txt of Azure/azurehpc-health-checks and, for the counters,
    stas00/ml-engineering. A card without a bridge says that its links are down; one without NVLink says nothing."""
    lines = []
    for index, gpu in enumerate(gpus.values()):
        if gpu.architecture not in LINK_SPEEDS:
            continue
        lines.append(f"GPU {index}: {gpu.name} (UUID: {gpu.uuid})")
        if "PCIe" in gpu.name or machine.has("mig_enabled", gpu):
            lines.append("NVML: Unable to retrieve NVLink information as all links are inactive")
            continue
        for link in range(18):
            if errors:
                lines += [*(f"\t Link {link}: {name} Errors: 0" for name in LINK_COUNTERS[gpu.architecture]), ""]
            else:
                lines.append(f"\t Link {link}: {LINK_SPEEDS[gpu.architecture]} GB/s")
    return "".join(f"{line}\n" for line in lines)


def _set(parent: ElementTree.Element, path: str, value: object) -> None:
    for name in path.split("/"):
        child = parent.find(name)
        parent = ElementTree.SubElement(parent, name) if child is None else child
    parent.text = str(value)
