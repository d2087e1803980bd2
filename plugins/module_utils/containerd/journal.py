"""What the collection replaced in a runtime's configuration. containerd's is kept beside its root file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..basics import files
from ..basics.record import Record


@dataclass(frozen=True)
class Inheritance:
    """What tells our values from the user's on 1.x, where both are in one table."""

    settings: dict[str, Any] = field(default_factory=dict)
    """What was copied to the nvidia handler. A setting that still has this value follows its source."""
    former_default: str = ""
    """The default handler that nvidia took over from."""


@dataclass
class Journal:
    original: dict[str, str | None] = field(default_factory=dict)
    """Each edited file as it was before the first edit."""
    written: dict[str, str] = field(default_factory=dict)
    undo: dict[str, str | None] = field(default_factory=dict)
    """The last files known to work, from the start of a change until the daemon has confirmed it."""
    inherited: Inheritance = field(default_factory=Inheritance)
    notes: dict[str, Any] = field(default_factory=dict)
    """What another runtime's plans need to remember."""

    @property
    def way_back(self) -> dict[str, str | None]:
        return dict(reversed(self.undo.items()))

    def restorable(self) -> dict[str, str | None]:
        """Return the originals of the files that nobody has edited since."""
        ours = {path: self.written.get(path) == (files.read(path) or "") or path in self.undo for path in self.original}
        return {path: text for path, text in self.original.items() if ours[path]}

    def confirm(self) -> None:
        self.written |= {path: files.read(path) or "" for path in self.undo}

    def note_originals(self, present: dict[str, str | None]) -> None:
        for path, text in present.items():
            if path not in self.written:
                self.original[path] = text
            elif text != self.written[path]:
                self.original.pop(path, None)  # Someone has edited it since; restoring would lose that.


@contextmanager
def changing(root: str, before: dict[str, str | None]) -> Iterator[Journal]:
    """Store the way back for as long as a change is under way, so that it outlives a run that is killed."""
    log = read(root)
    log.undo = before | log.undo  # After a killed run, the older files are the ones known to work.
    log.note_originals(log.undo)
    write(root, log)
    try:
        yield log
    finally:
        log.undo = {}
        save(root, log)


def save(root: str, journal: Journal) -> None:
    if journal.written or journal.undo or journal.notes:
        write(root, journal)
    else:
        remove(root)


def read(root: str) -> Journal:
    try:
        return _store(root).get("journal", Journal) or Journal()
    except PermissionError:
        return Journal()


def write(root: str, journal: Journal) -> None:
    _store(root).put("journal", journal)


def remove(root: str) -> None:
    _path(root).unlink(missing_ok=True)


def _path(root: str) -> Path:
    return Path(f"{root}.baremetal-gpu.json")


def _store(root: str) -> Record:
    return Record(_path(root), mode=0o600)  # A configuration can hold registry passwords.
