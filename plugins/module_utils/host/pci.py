"""NVIDIA devices on the PCI bus, which can be read with no driver."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..basics.files import read_value

DEVICES = Path("/sys/bus/pci/devices")
DRIVER_VIEWS = Path("/proc/driver/nvidia/gpus")
NVIDIA = "0x10de"
# Audio functions and bridges share the GPUs' id ranges, so the class decides.
GPU_CLASSES = ("0x0300", "0x0302")
BRIDGE_CLASS = "0x0680"
NVSWITCHES = ("0x1ac2", "0x1af1", "0x22a3")
PASSTHROUGH_DRIVERS = ("vfio-pci", "pci-stub")


@dataclass(frozen=True)
class PciGpu:
    address: str
    device_id: int
    driver: str | None = None
    excluded: bool = False
    """Whether the driver was told to leave it alone, and does."""

    @property
    def passed_through(self) -> bool:
        return self.driver in PASSTHROUGH_DRIVERS

    @property
    def set_aside(self) -> bool:
        return self.passed_through or self.excluded


@dataclass(frozen=True)
class KnownGpus:
    """The GPUs that the host has had, in its record."""

    addresses: list[str]


def gpus(devices: Path = DEVICES, driver_views: Path = DRIVER_VIEWS) -> list[PciGpu]:
    return [
        PciGpu(
            device.name,
            int(read_value(device / "device") or "0", 16),
            _driver(device),
            _is_excluded(driver_views / device.name),
        )
        for device in sorted(devices.glob("*"))
        if read_value(device / "vendor") == NVIDIA
        and read_value(device / "class").startswith(GPU_CLASSES)
        and not (device / "physfn").is_symlink()  # A virtual function is a slice of a GPU already counted.
    ]


def has_nvswitch(devices: Path = DEVICES) -> bool:
    bridges = (each for each in devices.glob("*") if read_value(each / "class").startswith(BRIDGE_CLASS))
    return any(read_value(each / "vendor") == NVIDIA and read_value(each / "device") in NVSWITCHES for each in bridges)


def address_in(text: str) -> str | None:
    """Find a bus id in any of NVIDIA's spellings, and spell it as sysfs does."""
    found = re.search(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?", text.lower())
    return f"{int(found[1], 16):04x}:{found[2]}:{found[3]}.{found[4] or 0}" if found else None


def _is_excluded(view: Path) -> bool:
    return bool(re.search(r"GPU Excluded:\s+Yes", read_value(view / "information")))


def _driver(device: Path) -> str | None:
    link = device / "driver"
    return os.path.basename(os.readlink(link)) if link.is_symlink() else None
