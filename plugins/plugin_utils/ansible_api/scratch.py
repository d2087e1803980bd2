"""Handing data to a later task outside a result. Ansible removes the folder when the run ends."""

from __future__ import annotations

import fcntl
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ansible import constants


def put(data: Any) -> str:
    """Return the name under which `get` finds the data."""
    with tempfile.NamedTemporaryFile("w", dir=constants.DEFAULT_LOCAL_TMP, prefix="state-", delete=False) as file:
        json.dump(data, file)
    return Path(file.name).name


def get(name: str) -> Any:
    """Return None for data that has been discarded."""
    return json.loads(_path(name).read_bytes()) if _path(name).is_file() else None


def discard(name: str) -> None:
    _path(name).unlink(missing_ok=True)


@contextmanager
def shared(name: str) -> Iterator[IO[str]]:
    """Open a file that all the run's forks see, for one of them at a time."""
    with _path(name).open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        yield file


def _path(name: str) -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP, Path(name).name)
