"""The host's files and file systems, as far as a boot loader is concerned with them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...basics import files

ROOT = Path("/")
ESP_PLACES = ("/efi", "/boot/efi", "/boot")


@dataclass(frozen=True)
class Mount:
    number: str
    """The device's major:minor."""
    inner: str
    """The folder of the file system that is mounted: a btrfs subvolume, or the source of a bind mount."""
    point: str
    read_only: bool
    type: str
    source: str


def at(path: str) -> Path:
    return ROOT / path.lstrip("/")


def read(path: str) -> str | None:
    return files.read(at(path))


def value(path: str) -> str:
    return files.read_value(at(path))


def find(pattern: str) -> list[str]:
    return sorted(f"/{each.relative_to(ROOT)}" for each in ROOT.glob(pattern.lstrip("/")))


def esp() -> str:
    """Return where the EFI system partition is mounted, or ""."""
    places = [place for place in ESP_PLACES if os.path.isdir(at(f"{place}/EFI"))]
    # Beside it, /boot can have an EFI/Linux of its own; and on FAT, /boot/efi is /boot/EFI.
    return next((place for place in places if find(f"{place}/EFI/*/*.[eE][fF][iI]")), places[0] if places else "")


def mounts() -> list[Mount]:
    found = []
    for line in value("/proc/self/mountinfo").splitlines():
        own, _dash, rest = line.partition(" - ")
        _id, _parent, number, inner, point, options = own.split(" ")[:6]
        kind, source = rest.split(" ")[:2]
        found.append(Mount(number, inner, point, "ro" in options.split(","), kind, source))
    return found


def mount_of(path: str) -> Mount | None:
    holders = [each for each in mounts() if f"{path}/".startswith(f"{each.point.rstrip('/')}/")]
    return max(reversed(holders), key=lambda each: len(each.point), default=None)


def mounts_of(link: str) -> list[Mount] | None:
    """Return the mounts of the device that a link in /dev/disk names, or None if that cannot be told."""
    device = os.path.realpath(at(link))
    if not os.path.exists(device):
        return None
    number = value(f"/sys/class/block/{os.path.basename(device)}/dev")
    every = mounts()
    own = [each for each in every if each.number == number or os.path.realpath(at(each.source)) == device]
    # The link may lead to any one member of a btrfs.
    return own or (None if any(each.type == "btrfs" for each in every) else [])


def uuid_of(mount: Mount) -> str:
    links = find("/dev/disk/by-uuid/*")
    return next((os.path.basename(link) for link in links if mount in (mounts_of(link) or [])), "")


def partition_type(mount: Mount) -> str:
    found = re.search(r"^E:ID_PART_ENTRY_TYPE=(.*)", value(f"/run/udev/data/b{mount.number}"), re.MULTILINE)
    return found[1] if found else ""


def layer_under(mount: Mount) -> str:
    """Name what lies between a file system and its disk, if the firmware knows nothing of it."""
    block = f"/sys/dev/block/{mount.number}"
    if at(f"{block}/md").is_dir() or at(f"{block}/../md").is_dir():
        return "software RAID"
    return {"LVM": "LVM", "CRYPT": "LUKS"}.get(value(f"{block}/dm/uuid").partition("-")[0], "")
