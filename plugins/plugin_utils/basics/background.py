"""Work that repeats beside a playbook's tasks, and ends when ansible-playbook does, however that happens."""

from __future__ import annotations

import multiprocessing
import os
import signal
import stat
import time
from collections.abc import Callable
from contextlib import suppress

LONGEST_NAP = 0.5


def start(work: Callable[[], float], after: float) -> int:
    """Return the id of a process that calls `work`, which says how long to sleep until its next call."""
    # Not getppid(): the worker of a run that was killed has been adopted by a process that never ends.
    parent = multiprocessing.parent_process()
    playbook = parent.pid if parent and parent.pid else os.getpid()
    if process := os.fork():
        return process
    try:
        _leave_the_worker()
        due = time.monotonic() + after
        while True:
            time.sleep(LONGEST_NAP)
            os.kill(playbook, 0)  # This raises once it is gone.
            if time.monotonic() >= due:
                due = time.monotonic() + work()
    finally:
        os._exit(0)


def stop(process: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(process, signal.SIGTERM)


def _leave_the_worker() -> None:
    """Whoever reads the worker's pipes waits until the last process has closed them."""
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.dup2(nothing, descriptor)
