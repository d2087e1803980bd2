"""The folders that a change of packages writes to, and the MiB that each needs."""

from __future__ import annotations

import glob
import os
import tempfile

from ..basics import record
from ..basics.disks import MIB
from . import cache

# For a compute-only driver with a compiler.
DRIVER_DOWNLOAD = {str(cache.ROOT): 500}
TOOLKIT_DOWNLOAD = {str(cache.ROOT): 20}


def transaction() -> dict[str, int]:
    """Return what any transaction needs, which is also enough for the toolkit."""
    databases = filter(os.path.isdir, ("/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/lib/dnf"))
    small = ("/etc", "/var/log", "/var/cache", str(record.PATH.parent))
    return {"/usr": 100, tempfile.gettempdir(): 16, **dict.fromkeys(databases, 16), **dict.fromkeys(small, 1)}


def driver(builds: bool) -> dict[str, int]:
    # A new initramfs is put together in /var/tmp, and written beside the old one before it replaces it.
    images = filter(os.path.isfile, glob.glob("/boot/initr*"))
    initramfs = max(map(os.path.getsize, images), default=0) // MIB + 16
    needs = {**transaction(), "/usr": 1400, "/lib/modules": 100, "/boot": initramfs, "/var/tmp": 2 * initramfs}
    # The compiler takes /tmp whatever Python does.
    return needs | ({"/var/lib/dkms": 400, "/tmp": 16} if builds else {})


def going_back(needs: dict[str, int]) -> dict[str, int]:
    """The change has used part of the room that it asked for, and the old files replace the new."""
    return {folder: needed if folder == "/boot" else -(-needed // 4) for folder, needed in needs.items()}
