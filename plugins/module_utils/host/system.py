"""Which machine, boot and operating system this is."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ..basics.files import read_value


@dataclass(frozen=True)
class System:
    distribution: str
    release: str
    machine: str
    kernel: str
    boot_id: str
    uuid: str
    booted: int = 0
    """When the boot began, by the host's own clock, which also stamps its containers."""
    serial: str = ""


def observe() -> System:
    text = read_value("/etc/os-release") or read_value("/usr/lib/os-release")
    os_release = dict(re.findall(r"^(\w+)=[\"']?([^\"'\n]*)", text, re.MULTILINE))
    uname = os.uname()
    return System(
        os_release.get("ID", ""),
        os_release.get("VERSION_ID", ""),
        uname.machine,
        uname.release,
        boot_id(),
        _uuid(),
        _booted(),
        read_value("/sys/class/dmi/id/product_serial"),
    )


def boot_id() -> str:
    return read_value("/proc/sys/kernel/random/boot_id")


def is_boot_id(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value))


def _booted() -> int:
    # The start of process 1, which in a container is later than the kernel's.
    kernel = re.search(r"^btime (\d+)", read_value("/proc/stat"), re.MULTILINE)
    ticks = read_value("/proc/1/stat").rpartition(")")[2].split()[19:20]
    return int(kernel[1]) + int(ticks[0]) // os.sysconf("SC_CLK_TCK") if kernel and ticks else 0


def _uuid() -> str:
    # The same sources, in the same order, as the kubelet's systemUUID.
    sources = ("/sys/class/dmi/id/product_uuid", "/proc/device-tree/system-id", "/etc/machine-id")
    return next(filter(None, map(read_value, sources)), "").strip("\0").lower()
