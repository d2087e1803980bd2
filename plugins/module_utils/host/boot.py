"""The next boot: which kernel it will run, and with what."""

from __future__ import annotations

import re
from dataclasses import replace

from ..basics import versions
from ..basics.files import read_value
from .loaders import detection, disk, grub, systemd_boot
from .loaders.entry import GRUB, SYSTEMD_BOOT
from .loaders.entry import NextBoot as NextBoot


def next_kernel(running: str) -> str:
    return next_boot(running).kernel


def next_boot(running: str) -> NextBoot:
    """Its kernel is never empty."""
    try:
        boot = _predict()
    except OSError as error:
        boot = NextBoot("", doubt=f"The boot loader's files cannot be read: {error}.")
    if boot.kernel or boot.not_linux:
        return replace(boot, kernel=boot.kernel or running)
    # Most loaders start the newest kernel; a host that boots from the network has none on disk.
    installed = [path.partition("vmlinuz-")[2] for path in disk.find("/boot/vmlinuz-[0-9]*") if "-rescue-" not in path]
    doubt = boot.doubt or f"Neither the name of {boot.image} nor its content tells which kernel it is."
    return replace(boot, kernel=max(installed, key=versions.numbers, default=running), doubt=doubt)


def _predict() -> NextBoot:
    loader = detection.detect()
    if loader.name == GRUB:
        boot = grub.predict(loader.config)
    else:
        boot = systemd_boot.predict() if loader.name == SYSTEMD_BOOT else NextBoot("")
    return replace(boot, doubt=loader.doubt or boot.doubt)


def booted_at() -> float:
    found = re.search(r"^btime (\d+)", read_value("/proc/stat"), re.MULTILINE)
    return float(found[1]) if found else 0
