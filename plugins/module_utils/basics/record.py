"""The host's record: all that the collection remembers, kept on the host itself."""

from __future__ import annotations

import fcntl
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from . import files, serial
from .findings import Finding, Refusal, finding

T = TypeVar("T")

FORMAT = 1
PATH = Path("/var/lib/baremetal-gpu/record.json")
SPARE, SET_ASIDE = ".spare", ".damaged"
LOCK = Path("/run/baremetal-gpu")
LOCK_PATIENCE = 1800


class Record:
    """Named sections, each owned by one component. Sections that this release does not know are kept."""

    def __init__(self, path: Path | None = None, mode: int = 0o644) -> None:
        """Without a path it is the host's own record, which has a spare copy and outlives damage."""
        self._path, self._mode = path or PATH, mode
        self._spare = None if path else PATH.with_name(PATH.name + SPARE)
        self.damage: Finding | None = None
        """Set until the next write if what was read is the spare copy, or a fresh start."""
        try:
            self._data = _parse(self._path) or {"format": FORMAT}
        except ValueError as error:
            self._data = self._recover(f"{self._path} is not a host record: {error}.") or {"format": FORMAT}

    def get(self, name: str, cls: type[T]) -> T | None:
        try:
            return serial.load(cls, self._data[name]) if name in self._data else None
        except (TypeError, AttributeError) as error:
            spare = self._recover(f"Section {name} of {self._path} is damaged: {error}.") or {}
        if (damaged := self._data.pop(name)) != spare.get(name, damaged):
            self._data[name] = spare[name]
        return self.get(name, cls)

    def put(self, name: str, section: object | None) -> None:
        self.put_all({name: section})

    def put_all(self, sections: dict[str, object | None]) -> None:
        data = {key: value for key, value in {**self._data, **serial.dump(sections)}.items() if value is not None}
        if data == self._data and not self.damage:
            return
        if self.damage:
            files.replace(f"{self._path}{SET_ASIDE}", files.read(self._path), self._mode)
        # The spare is never the older one: a step that it had forgotten, such as a reboot, would be repeated.
        for path in filter(None, (self._spare, self._path)):
            files.replace(path, json.dumps(data, indent=2) + "\n", self._mode)
        self._data, self.damage = data, None

    def _recover(self, evidence: str) -> dict[str, Any] | None:
        if not self._spare:
            raise Refusal("record_unreadable", evidence, remedy="Move that file away, then run again.")
        spare = None
        with suppress(ValueError):
            spare = _parse(self._spare)
        instead = "Its spare copy is used." if spare else "It has no spare copy, so what it held is forgotten."
        self.damage = finding("record_damaged", f"{evidence} {instead}")
        return spare


def _parse(path: Path) -> dict[str, Any] | None:
    """Return None if there is no such file. Damage is a ValueError, but another format is refused even if damaged."""
    if (text := files.read(path)) is None:
        return None
    try:
        data = json.loads(text)
    except ValueError:
        if not (start := re.match(r'\s*{\s*"format": *(\d+)', text)) or int(start[1]) == FORMAT:
            raise
        data = {"format": int(start[1])}
    if not isinstance(data, dict) or "format" not in data:
        raise ValueError("it names no format")
    if data["format"] != FORMAT:
        raise Refusal("record_unreadable", f"{path} has format {data['format']}; this release knows format {FORMAT}.")
    return data


@contextmanager
def opened(writable: bool, patience: float = LOCK_PATIENCE) -> Iterator[Record]:
    """Read the record, under the host's lock if the caller will change anything."""
    if writable:
        require_root()
        LOCK.mkdir(mode=0o700, exist_ok=True)
    with locked(LOCK, patience) if writable else nullcontext():
        yield Record()


@contextmanager
def locked(folder: Path, patience: float = LOCK_PATIENCE) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + patience
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    evidence = f"{_holder(folder)} has held {folder} for more than {patience:g} s."
                    raise Refusal("host_locked", evidence) from None
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def is_locked() -> bool:
    if not LOCK.exists():
        return False
    descriptor = os.open(LOCK, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _holder(folder: Path) -> str:
    # /proc/locks names the process that took the lock, which may have left it to a child.
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link) == str(folder) and "FLOCK" in files.read_value(link.parents[1] / "fdinfo" / link.name):
                return f"Process {link.parts[2]} ({files.read_value(link.parents[1] / 'comm')})"
    return "Another process"


def require_root() -> None:
    if os.geteuid() != 0:
        raise Refusal("not_root", f"The module runs as user {os.geteuid()}.")
