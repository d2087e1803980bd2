"""Killing a process that the lab started, with all that it started in turn."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    started: str
    """Tells it from a later process with the same id."""

    @classmethod
    def of(cls, pid: int) -> Process:
        return cls(pid, _parent_and_start(pid)[1])

    def send(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            if self._exists():
                os.kill(self.pid, number)

    def children(self) -> list[Process]:
        pids = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
        return [self.of(pid) for pid in pids if _parent_and_start(pid)[0] == self.pid] if self._exists() else []

    def _exists(self) -> bool:
        return bool(self.started) and self == self.of(self.pid)


def kill_trees(roots: Iterable[Process]) -> None:
    family = list(roots)
    for process in family:
        process.send(signal.SIGSTOP)  # So that it neither forks nor sees another die.
        family.extend(process.children())
    for process in reversed(family):
        process.send(signal.SIGKILL)


def _parent_and_start(pid: int) -> tuple[int, str]:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return 0, ""
    return int(fields[1]), fields[19]
