"""A row of the finding table."""

from __future__ import annotations

from typing import NamedTuple

FATAL, WARNING = "fatal", "warning"
HARDWARE, REBOOT, CONFIGURATION = "hardware", "reboot", "configuration"
INSPECTION = "inspection"


class Entry(NamedTuple):
    severity: str
    kind: str
    meaning: str
    remedy: str


def fatal(meaning: str, remedy: str, kind: str = CONFIGURATION) -> Entry:
    return Entry(FATAL, kind, meaning, remedy)


def warning(meaning: str, remedy: str, kind: str = CONFIGURATION) -> Entry:
    return Entry(WARNING, kind, meaning, remedy)
