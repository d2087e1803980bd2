"""Telling a full or read-only disk from other failures, before a change and after one."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable, Mapping

from .findings import Finding, Refusal, finding, quote, some

MIB = 1 << 20
INODES_PER_MIB = 4
"""A driver's sources and build tree have a few thousand files."""
EXHAUSTED_MIB = 32
"""A program that fails for want of space removes what it was writing, so a full disk seldom shows 0."""
BY_ERRNO = {errno.ENOSPC: "disk_full", errno.EDQUOT: "disk_full", errno.EROFS: "disk_read_only"}
# The C library's words, then apt's, rpm's, dnf's and SQLite's.
BY_WORDS = {
    "disk_read_only": re.compile(r"Read-only file system|readonly database"),
    "disk_full": re.compile(
        r"No space left on device|Disk quota exceeded|enough free space in|more (?:space|inodes) (?:needed )?on the"
        r"|Insufficient space in download|database or disk is full"
    ),
}


def check(needs: Mapping[str, int]) -> None:
    """Refuse unless each folder can be written, and has the MiB named."""
    if found := read_only(needs) or shortage(needs):
        raise Refusal.of(found)


def read_only(folders: Iterable[str]) -> Finding | None:
    refusing = [folder for folder in folders if _refuses_writes(_existing(folder))]
    return finding("disk_read_only", f"Nothing can be written to {some(refusing, 12)}.") if refusing else None


def shortage(needs: Mapping[str, int]) -> Finding | None:
    """The needs are in MiB, and add up where folders share a file system."""
    by_device: dict[int, list[str]] = {}
    for folder in needs:
        by_device.setdefault(os.stat(_existing(folder)).st_dev, []).append(folder)
    for folders in by_device.values():
        needed, stats = sum(needs[folder] for folder in folders), os.statvfs(_existing(folders[0]))
        subject = f"{some(folders, 12)} {'need' if folders[1:] else 'needs'}"
        if (free := stats.f_bavail * stats.f_frsize // MIB) < needed:
            return finding("disk_full", f"{subject} {needed} MiB, with {free} MiB free.")
        if stats.f_files and stats.f_favail < needed * INODES_PER_MIB:  # Btrfs counts none.
            evidence = f"{subject} {needed * INODES_PER_MIB} inodes, with {stats.f_favail} free."
            return finding("disk_full", evidence, remedy="Remove files there (`df -i` counts them), then run again.")
    return None


def exhausted(needs: Mapping[str, int]) -> Finding | None:
    """Name a disk that cannot take a write now, for a failure that gave no reason: its log may be on that disk."""
    shortages = (shortage({folder: min(needed, EXHAUSTED_MIB)}) for folder, needed in needs.items())
    return read_only(needs) or next(filter(None, shortages), None)


def named_in(output: str, speaker: str) -> Finding | None:
    for code, words in BY_WORDS.items():
        if line := next(filter(words.search, output.splitlines()), None):
            return finding(code, f"{speaker} says {quote(line)}.")
    return None


def cause_of(error: OSError) -> Finding:
    return finding(BY_ERRNO.get(error.errno or 0, "command_failed"), f"{error}.")


def _existing(folder: str) -> str:
    return folder if os.path.isdir(folder) else _existing(os.path.dirname(folder))


def _refuses_writes(folder: str) -> bool:
    # ext4 can stop taking writes after an error while its mount still says rw. A nameless file changes nothing.
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600))
    except OSError as error:
        return error.errno == errno.EROFS
    return False
