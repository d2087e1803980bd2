"""GRUB's files: where its paths lead on the running host, and its environment blocks."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from . import disk

HOST = "(host)"
"""Stands for the device in a path that is the host's own already."""
SIGNATURE = "# GRUB Environment Block\n"
BLOCK_SIZE = 1024
ASSIGNMENT = re.compile(r"^([^#=\n][^=\n]*)=((?:[^\\\n]|\\.)*)\n", re.MULTILINE | re.DOTALL)


def host_path(path: str, root: str) -> str | None:
    """Return None for a file that is not this host's. `search` names a device by its link in /dev/disk."""
    if path.startswith(HOST):
        return path[len(HOST) :]
    found = re.match(r"\((.*?)\)(.*)", path, re.DOTALL)
    device, inner = found.groups() if found else (root, path)
    inner = os.path.normpath("/" + inner.lstrip("/"))
    mounts = disk.mounts_of(f"/dev/disk/{device}") if device.startswith("by-") else None
    if mounts is None:
        return _guess(inner)
    for mount in sorted(mounts, key=lambda each: -len(each.inner)):
        if f"{inner}/".startswith(f"{mount.inner.rstrip('/')}/"):
            return os.path.normpath(os.path.join(mount.point, os.path.relpath(inner, mount.inner)))
    # Red Hat's and SUSE's GRUB can count from the default subvolume.
    return _guess(inner) if any(each.type == "btrfs" for each in mounts) else None


def parse_environment(block: str) -> dict[str, str]:
    pairs = ASSIGNMENT.findall(block) if block.startswith(SIGNATURE) else []
    return {name: re.sub(r"\\(.)", r"\1", value, flags=re.DOTALL) for name, value in pairs}


def environment_block(values: Mapping[str, str]) -> str:
    lines = (name + "=" + re.sub(r"([\\\n])", r"\\\1", value) + "\n" for name, value in values.items())
    text = SIGNATURE + "".join(lines)
    return text + "#" * (-len(text.encode(errors="surrogateescape")) % BLOCK_SIZE)


def _guess(inner: str) -> str:
    """Take a device such as hd0,gpt2 for the one with /boot. Before that can stand a subvolume or a ZFS dataset."""
    below = re.sub(r"^.*(/boot|@[^/]*)(?=/|$)", "", inner)
    places = (f"/boot{below}", inner)
    return next((place for place in places if os.path.lexists(disk.at(place))), places[0])
