"""What a BMC can tell of its host. Nothing here changes anything."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from ...module_utils.basics.findings import Refusal, one_line, quote
from . import access
from .account import Account
from .identity import Identity
from .server import Entry, Server

T = TypeVar("T")
QUOTED_ENTRIES, QUOTING_SECONDS = 3, 20


@dataclass(frozen=True)
class Report:
    system: str
    """Its UUID and serial, as the BMC has them."""
    power: str
    boot_progress: str
    firmware: dict[str, str] = field(default_factory=dict)
    logs: dict[str, list[Entry]] = field(default_factory=dict)
    """The latest entries of each log that has any, oldest first."""
    missing: list[str] = field(default_factory=list)
    """What could not be read, and why."""


def read(account: Account, host: Identity | None, seconds: float = 120, most_entries: int = 200) -> Report:
    """Refuse if the BMC cannot be asked, or is another host's. Without an identity, its only system is read."""
    began = time.time()
    server = access.server(account, host) if host else access.only_system(account)
    report, for_logs = Report(str(server.identity), server.power, server.boot_progress), began + seconds * 2 / 3
    for log in _until(for_logs, server.logs(most_entries, for_logs), "logs", report.missing):
        report.logs.update({log.name: log.entries} if log.entries else {})
        report.missing.extend([f"{log.name}: {log.problem}"] if log.problem else [])
    for name, version in _until(began + seconds, server.firmware(), "firmware versions", report.missing):
        report.firmware[one_line(name)] = one_line(version)
    return report


def brief(server: Server) -> str:
    """Word the power state, the boot progress and the latest log entries for a finding."""
    deadline, missing = time.time() + QUOTING_SECONDS, list[str]()
    logs = _until(deadline, server.logs(QUOTED_ENTRIES, deadline), "logs", missing)
    if log := next((each for each in logs if each.entries), None):
        quoted = (quote(f"{each.created} {each.severity} {each.message}") for each in log.entries)
        latest = f"The latest entries of {log.name} are {', '.join(quoted)}."
    else:
        latest = " ".join(missing) or "No log entry could be read."
    progress = f"boot progress {server.boot_progress}" if server.boot_progress else "no boot progress"
    return f"Its BMC reports power {server.power} and {progress}. {latest}"


def _until(deadline: float, items: Iterator[T], what: str, missing: list[str]) -> Iterator[T]:
    try:
        for item in items:
            yield item
            if time.time() > deadline:
                missing.append(f"The time ran out before all {what} were read.")
                return
    except Refusal as refusal:
        missing.append(f"Not all {what} were read: {refusal.finding.evidence}")
