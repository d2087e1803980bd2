"""Running the probe in a process of its own, and ending it when a job comes or it is told to stop."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..basics import commands, detach, entry
from ..basics.files import read_value
from ..basics.findings import Refusal
from ..host import workload
from ..host.devices import LIBC
from ..host.processes import Process, Table

PR_SET_PDEATHSIG, PR_SET_NAME = 1, 15
INTERVAL = 1.0
GRACE = 30.0
"""dcgmi takes up to 25 s to call off a diagnostic, which would go on under its engine if it were killed."""


def watched(work: Callable[[], dict[str, Any]], objection: Callable[[], str]) -> dict[str, Any]:
    """Return what `entry.attempt` makes of the work, unless `objection` first gives a reason to end it."""
    signals: list[int] = []
    with commands.capture() as answer, _as_a_job(lambda number, _frame: signals.append(number)):
        if not (worker := os.fork()):
            _work(work, answer.fileno())
        ended = False
        try:
            while not (ended := _has_ended(worker, INTERVAL)):
                if reason := "The run was told to end." if signals else objection():
                    raise Refusal("gpu_not_verified", reason)
        finally:
            if not ended:
                _end(worker)
        answer.seek(0)
        try:
            return dict(json.load(answer))
        except ValueError:
            raise Refusal("gpu_not_verified", "The probe's process died.") from None


@contextmanager
def _as_a_job(on_sigterm: Callable[[int, Any], None]) -> Iterator[None]:
    """Take the name by which the job classifier knows a run, so that nothing changes the driver under it."""
    name, handler = read_value("/proc/self/comm"), signal.signal(signal.SIGTERM, on_sigterm)
    _rename(workload.VERIFICATION)
    try:
        yield
    finally:
        _rename(name)
        signal.signal(signal.SIGTERM, handler)


def _work(work: Callable[[], dict[str, Any]], answer: int) -> None:
    def give_up(*_args: object) -> None:
        _end_all(_descendants(os.getpid()))
        os._exit(1)

    try:
        _rename(workload.PROBE)
        os.environ[workload.PROBE_VARIABLE] = "1"
        signal.signal(signal.SIGTERM, give_up)
        LIBC.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))  # Unwatched, it would not yield to a job.
        detach.drop_streams()
        detach.close_all_but(answer)
        with open(answer, "w", encoding="utf-8") as stream:
            json.dump(entry.attempt(work), stream)
    finally:
        os._exit(0)


def _has_ended(child: int, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while not os.waitpid(child, os.WNOHANG)[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _end(worker: int) -> None:
    # Stopped first, it can neither start another process nor take our signals for faults of a GPU.
    os.kill(worker, signal.SIGSTOP)
    _end_all(_descendants(worker))
    os.kill(worker, signal.SIGKILL)
    _has_ended(worker, INTERVAL)


def _descendants(pid: int) -> list[Process]:
    """Each has a session of its own, so no one signal reaches them all."""
    found = list(Table("/proc").children.get(str(pid), []))
    for process in found:
        found.extend(process.children)
    return found


def _end_all(processes: list[Process]) -> None:
    for number, patience in ((signal.SIGTERM, GRACE), (signal.SIGKILL, INTERVAL)):
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)
        deadline = time.monotonic() + patience
        while (processes := [each for each in processes if not each.has_ended]) and time.monotonic() < deadline:
            time.sleep(0.05)


def _rename(name: str) -> None:
    LIBC.prctl(PR_SET_NAME, name.encode())
