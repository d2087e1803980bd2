"""The host's record: all that the collection remembers, kept on the host itself."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from . import files, serial
from .findings import Refusal

T = TypeVar("T")

FORMAT = 1
PATH = Path("/var/lib/baremetal-gpu/record.json")
LOCK = Path("/run/baremetal-gpu")
LOCK_PATIENCE = 1800


class Record:
    """Named sections, each owned by one subject. Sections that this release does not know are kept."""

    def __init__(self, path: Path = PATH, mode: int = 0o644) -> None:
        self._path, self._mode = path, mode
        try:
            self._data: dict[str, Any] = (
                json.loads(text) if (text := files.read(path)) is not None else {"format": FORMAT}
            )
            found = self._data["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise Refusal("record_unreadable", f"{path} is not a host record: {error!r}.") from error
        if found != FORMAT:
            raise Refusal("record_unreadable", f"{path} has format {found}; this release knows format {FORMAT}.")

    def get(self, name: str, cls: type[T]) -> T | None:
        try:
            return serial.load(cls, self._data[name]) if name in self._data else None
        except (TypeError, AttributeError) as error:
            raise Refusal("record_unreadable", f"Section {name} of {self._path} is damaged: {error}.") from error

    def put(self, name: str, section: object | None) -> None:
        self.put_all({name: section})

    def put_all(self, sections: dict[str, object | None]) -> None:
        data = {key: value for key, value in {**self._data, **serial.dump(sections)}.items() if value is not None}
        if data != self._data:
            files.replace(self._path, json.dumps(data, indent=2) + "\n", self._mode)
            self._data = data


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
