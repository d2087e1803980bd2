"""The host's files and file systems, as far as a boot loader is concerned with them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...basics import files

ROOT = Path("/")
ESP_PLACES = ("/efi", "/boot/efi", "/boot")
MOUNT = re.compile(
    r"^\d+ \d+ (\S+) (\S+) (/|/(?:boot|efi|sys/firmware)(?:/\S*)?) (r[ow]).*? - (\S+) (\S*)", re.MULTILINE
)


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
    """Return those that bear on a boot. A node of a cluster has thousands of others."""
    found = MOUNT.findall(value("/proc/self/mountinfo"))
    return [
        Mount(number, inner, point, mode == "ro", kind, source) for number, inner, point, mode, kind, source in found
    ]


def mount_of(path: str) -> Mount | None:
    holders = [each for each in mounts() if f"{path}/".startswith(f"{each.point.rstrip('/')}/")]
    return max(reversed(holders), key=lambda each: len(each.point), default=None)


def mounts_of(link: str) -> list[Mount] | None:
    """Return the mounts of the file system that a link in /dev/disk names, or None if that cannot be told."""
    device = os.path.realpath(at(link))
    if not os.path.exists(device):
        return None
    # With multipath or a cloned disk, the link may lead to another device of the same name.
    name, boot = os.path.basename(link), mount_of("/boot")
    own = [
        each
        for each in mounts()
        if os.path.realpath(at(each.source)) == device
        or each.number == value(f"/sys/class/block/{os.path.basename(device)}/dev")
        or name in (udev_property(each, "ID_FS_UUID"), udev_property(each, "ID_FS_LABEL"))
    ]
    # Major 0 is no one device: btrfs, ZFS, an overlay.
    return own or (None if not boot or boot.number.startswith("0:") else [])


def uuid_of(mount: Mount) -> str:
    links = find("/dev/disk/by-uuid/*")
    return next((os.path.basename(link) for link in links if mount in (mounts_of(link) or [])), "")


def udev_property(mount: Mount, name: str) -> str:
    found = re.search(rf"^E:{name}=(.*)", value(f"/run/udev/data/b{mount.number}"), re.MULTILINE)
    return found[1] if found else ""


def layer_under(mount: Mount) -> str:
    """Name what lies between a file system and its disk, if the firmware knows nothing of it."""
    block = f"/sys/dev/block/{mount.number}"
    if at(f"{block}/md").is_dir() or at(f"{block}/../md").is_dir():
        return "software RAID"
    return {"LVM": "LVM", "CRYPT": "LUKS"}.get(value(f"{block}/dm/uuid").partition("-")[0], "")
