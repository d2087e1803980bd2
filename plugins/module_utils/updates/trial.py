"""A new kernel's trial, as the host's record follows it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..basics.findings import Finding, Refusal
from ..basics.record import Record
from ..host import boot, trial_boot
from . import model

FAILURES_KEPT = 5


def hold(kernel: str, record: Record) -> None:
    # Recorded first, so that a hold of ours is never taken for the user's choice.
    model.save(record, replace(model.recorded(record), held=kernel))
    trial_boot.hold(kernel)


@contextmanager
def booting_once(kernel: str, record: Record) -> Iterator[None]:
    """Surround the start of a reboot. Without a hold, the kernel is the default already."""
    if not (held := model.recorded(record).held) or trial_boot.obstacle(held):
        yield
        return
    trial_boot.arm(kernel)
    try:
        yield
    except BaseException:
        trial_boot.disarm()
        raise


def accept(kernel: str, record: Record) -> list[Finding]:
    stored, warnings = model.recorded(record), []
    try:
        if stored.held or boot.next_kernel(kernel) != kernel:
            trial_boot.accept(kernel)
    except Refusal as refusal:
        if refusal.finding.code != "boot_default_stuck":
            raise
        warnings.append(refusal.finding)  # It is the default all the same, but only by our hold.
    failed = [each for each in stored.failed if each != kernel]
    model.save(record, replace(stored, held=kernel if warnings else "", failed=failed))
    return warnings


def reject(kernel: str, fallback: str, record: Record) -> None:
    """The kernel stays installed, since its metapackage would go with it."""
    stored = model.recorded(record)
    failed = list(dict.fromkeys([*stored.failed, kernel]))[-FAILURES_KEPT:]
    model.save(record, replace(stored, failed=failed))
    if stored.held:
        trial_boot.disarm()
    if boot.next_kernel(fallback) != fallback:
        hold(fallback, record)


def release(record: Record) -> None:
    trial_boot.release()
    model.save(record, replace(model.recorded(record), held=""))
