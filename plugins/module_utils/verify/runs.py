"""The lock that lets one run probe at a time, and what is kept of detached runs."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..basics import files, record
from ..basics.record import Record
from .model import Verdict

LOCK = Path("/run/baremetal-gpu-verify")
KEPT = 8


@dataclass(frozen=True)
class Run:
    level: str
    boot_id: str
    verdict: Verdict | None = None


@contextmanager
def bookkeeping() -> Iterator[None]:
    """Held for a moment by whoever starts a run or asks after one. The host's lock can be taken for half an hour."""
    record.require_root()
    LOCK.mkdir(mode=0o700, exist_ok=True)
    with record.locked(LOCK, 60):
        yield


def claim(run_id: str) -> int | None:
    """Take the GPUs until every copy of the returned descriptor is closed, unless another run has them."""
    descriptor = _lock()
    if descriptor is not None:
        files.replace(LOCK / "stop", None)
        files.replace(LOCK / "current", run_id)
    return descriptor


def is_alive(run_id: str) -> bool:
    if (descriptor := _lock()) is None:
        return files.read(LOCK / "current") == run_id
    os.close(descriptor)
    return False


def ask_to_stop() -> None:
    (LOCK / "stop").touch()


def is_asked_to_stop() -> bool:
    return (LOCK / "stop").exists()


def read(run_id: str) -> Run | None:
    return Record(_path(run_id)).get("run", Run)


def write(run_id: str, run: Run) -> None:
    Record(_path(run_id)).put("run", run)


def prune() -> None:
    """Call it with the GPUs claimed, so that no run that it forgets is alive."""
    for path in sorted(folder().glob("*.json"), key=lambda each: each.stat().st_mtime_ns)[:-KEPT]:
        path.unlink()


def _lock() -> int | None:
    descriptor = os.open(LOCK / "gpus", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def folder() -> Path:
    # It outlives a reboot: a burn-in that brings the host down must not be started again under the same id.
    return record.PATH.parent / "verifications"


def _path(run_id: str) -> Path:
    return folder() / f"{hashlib.sha256(run_id.encode()).hexdigest()[:32]}.json"
