"""Which run was last at work on the host, and when reconcile.yml last came. It lasts until the next boot."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..basics import files, serial

FOLDER = Path("/run/baremetal-gpu-visits")
POLL, RECONCILE = KINDS = ("poll", "reconcile")


@dataclass(frozen=True)
class Visit:
    kind: str
    by: str
    at: int
    """By the controller's clock."""


def note(visit: dict[str, Any] | None) -> None:
    """Only reports read it, so it must never fail a call."""
    if visit and visit["kind"] in KINDS:
        with suppress(OSError):
            FOLDER.mkdir(exist_ok=True)
            files.replace(FOLDER / visit["kind"], json.dumps(visit))


def latest() -> dict[str, Visit]:
    return {kind: serial.load(Visit, json.loads(text)) for kind in KINDS if (text := files.read(FOLDER / kind))}
