"""Landing a validated change: write, restart, confirm through CRI, or else restore."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path

from ..basics import files, record, systemd
from ..basics.findings import Refusal, quote
from ..host import workload
from . import config_tree, cri, daemon, inspection, journal
from .handlers import Runtimes
from .journal import Inheritance

CRI_PATIENCE = 60


@dataclass(frozen=True)
class Change:
    root: str
    planned_for: str
    """The fingerprint of the files that the edits were made from."""
    edits: list[config_tree.ConfigFile]
    """In the order that keeps each state on the way loadable."""
    restart: bool
    socket: str
    expected: Runtimes | None
    """None if the files switch CRI off."""
    release: str
    excused: list[str] = field(default_factory=list)
    inherited: Inheritance = field(default_factory=Inheritance)
    last: bool = False
    """Whether this change takes the collection's edits away."""


def land(change: Change) -> str:
    """Make the change and return "", or leave the host as it was and say what a restart would now harm."""
    files.make_folder(Path(change.root).parent)
    with record.locked(Path(change.root).parent):
        if inspection.fingerprint(config_tree.load_order(change.root, {}, change.release)) != change.planned_for:
            raise Refusal("containerd_change_unsafe", f"{change.root} or an import changed during this run.")
        earlier = journal.read(change.root)
        before = {edit.path: files.read(edit.path) for edit in change.edits}
        with journal.changing(change.root, before) as log:
            harm = _make(change, log, before)
        if harm:
            journal.save(change.root, earlier)
        elif change.last:
            journal.remove(change.root)
    return harm


def _make(change: Change, log: journal.Journal, before: dict[str, str | None]) -> str:
    try:
        files.replace_all({edit.path: edit.text for edit in change.edits})
        # Only now, because a job can start while a busy disk takes the files.
        if change.restart and (harm := _harm(change)):
            files.replace_all(dict(reversed(before.items())))
            return harm
        if change.restart:
            _restart_and_confirm(change)
    except (Refusal, OSError) as error:
        files.replace_all(log.way_back)
        if not isinstance(error, Refusal):
            raise
        back = systemd.restart(daemon.UNIT) and _await_cri(change.socket)
        ending = "containerd runs again" if back else "containerd does not start with them either"
        raise Refusal(error.finding.code, f"{error.finding.evidence} The old files are back, and {ending}.") from error
    log.confirm()
    log.inherited = change.inherited
    return ""


def _harm(change: Change) -> str:
    return daemon.observe().harm_of_restart(workload.observe().excusing(change.excused))


def _restart_and_confirm(change: Change) -> None:
    if not systemd.restart(daemon.UNIT):
        problem = "containerd did not start"
    elif change.expected is None:
        return
    elif not (running := _await_cri(change.socket)):
        problem = "containerd started, but its CRI service does not answer"
    elif running != change.expected:
        problem = f"containerd started with {running}, not {change.expected}"
    else:
        return
    lines = systemd.log(daemon.UNIT)
    raise Refusal("containerd_restart_failed", f"{problem}: {quote(daemon.failure_in(lines) or lines[-1])}.")


def _await_cri(socket: str) -> Runtimes | None:
    deadline = time.monotonic() + CRI_PATIENCE
    while not (running := cri.running(socket)) and time.monotonic() < deadline:
        time.sleep(0.25)
    return running
