"""Booting a new kernel once, while the old one stays the default."""

from __future__ import annotations


def obstacle(running: str) -> str:
    """Return why this host's boot loader cannot boot an entry once, or "" if it can."""
    raise NotImplementedError


def hold(kernel: str) -> None:
    """Keep this kernel the default, whatever kernels are installed from now on."""
    raise NotImplementedError


def arm(kernel: str) -> None:
    """Boot this kernel the next time only, so that a failure reboots into the held default."""
    raise NotImplementedError


def accept(kernel: str) -> None:
    """Make this kernel the default, in the user's own way, and remove our files."""
    raise NotImplementedError


def disarm() -> None:
    """Drop the one-time entry, and keep the hold."""
    raise NotImplementedError


def release() -> None:
    """Remove all of ours, so that the user's own default counts again."""
    raise NotImplementedError
