"""The host's record: all that the collection remembers, kept on the host itself."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
        data = {key: value for key, value in {**self._data, name: serial.dump(section)}.items() if value is not None}
        if data != self._data:
            files.replace(self._path, json.dumps(data, indent=2) + "\n", self._mode)
            self._data = data


@contextmanager
def opened(writable: bool) -> Iterator[Record]:
    """Read the record, under the host's lock if the caller will change anything."""
    if writable:
        require_root()
        LOCK.mkdir(mode=0o700, exist_ok=True)
    with locked(LOCK) if writable else nullcontext():
        yield Record()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + LOCK_PATIENCE
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Refusal("host_locked", f"{folder} stayed locked for {LOCK_PATIENCE} s.") from None
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def require_root() -> None:
    if os.geteuid() != 0:
        raise Refusal("not_root", f"The module runs as user {os.geteuid()}.")
