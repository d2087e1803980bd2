"""What the collection replaced in a containerd configuration, kept beside its root file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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

    def note_originals(self, present: dict[str, str | None]) -> None:
        for path, text in present.items():
            if path not in self.written:
                self.original[path] = text
            elif text != self.written[path]:
                self.original.pop(path, None)  # Someone has edited it since; restoring would lose that.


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
