"""Booting a new kernel once, while the old one stays the default. Each step can be repeated, and cut short."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..basics import disks
from ..basics.findings import Refusal, quote
from . import boot
from .loaders import detection, grub_trial, systemd_boot_trial
from .loaders.entry import GRUB
from .loaders.grub_script import Unreadable
from .loaders.trial import Trial, impossible


def obstacle(running: str) -> str:
    """Return why this host's boot loader cannot boot an entry once, or "" if it can."""
    try:
        with _naming_causes():
            upcoming = boot.next_boot(running)
            if upcoming.doubt or upcoming.not_linux:
                return upcoming.doubt or f"The default entry, {quote(upcoming.not_linux)}, is no Linux of this host."
            _trial().check(running)
    except Refusal as refusal:
        return refusal.finding.evidence
    return ""


def hold(kernel: str) -> None:
    """Keep this kernel the default, whatever kernels are installed from now on."""
    with _naming_causes():
        _trial().hold(kernel)


def arm(kernel: str) -> None:
    """Boot this kernel the next time only, so that a failure reboots into the held default."""
    with _naming_causes():
        _trial().arm(kernel)


def accept(kernel: str) -> None:
    """Make this kernel the default, in the user's own way, and remove our files."""
    with _naming_causes():
        _trial().accept(kernel)


def disarm() -> None:
    """Drop the one-time entry, and keep the hold."""
    with _naming_causes():
        grub_trial.disarm()
        systemd_boot_trial.disarm()


def release() -> None:
    """Remove all of ours, so that the user's own default counts again. Any host takes this, whatever its loader."""
    with _naming_causes():
        grub_trial.release()
        systemd_boot_trial.release()


def _trial() -> Trial:
    loader = detection.detect()
    if not loader.name:
        raise impossible(loader.doubt)
    return grub_trial.GrubTrial(loader.config) if loader.name == GRUB else systemd_boot_trial.SystemdBootTrial()


@contextmanager
def _naming_causes() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal.of(disks.cause_of(error)) from error
    except Unreadable as error:
        raise impossible(f"GRUB's script cannot be followed: {error}.") from error
