"""Landing a validated change: write, restart, confirm through CRI, or else restore."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from pathlib import Path

from ..basics import files, record, systemd
from ..basics.findings import Refusal, quote
from ..host import workload
from . import config_tree, cri, daemon, inspection, journal
from .cri import Runtimes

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
    expected: Runtimes
    last: bool = False
    """Whether this change takes the collection's edits away."""


def land(change: Change) -> None:
    files.make_folder(Path(change.root).parent)
    with record.locked(Path(change.root).parent):
        if inspection.fingerprint(config_tree.load_order(change.root, {})) != change.planned_for:
            raise Refusal("containerd_change_unsafe", f"{change.root} or an import changed during this run.")
        if change.restart and (harm := daemon.observe().harm_of_restart(workload.observe())):
            raise Refusal("containerd_change_unsafe", f"containerd is unchanged: {harm}.")
        log = journal.read(change.root)
        before = {edit.path: files.read(edit.path) for edit in change.edits}
        log.undo = before | log.undo  # After a killed run, the older files are the ones known to work.
        log.note_originals(before)
        journal.write(change.root, log)
        try:
            files.replace_all({edit.path: edit.text for edit in change.edits})
            if change.restart:
                _restart_and_confirm(change)
            log.written |= {edit.path: edit.text or "" for edit in change.edits}
        except (Refusal, OSError) as error:
            files.replace_all(dict(reversed(log.undo.items())))
            if not isinstance(error, Refusal):
                raise
            back = systemd.restart(daemon.UNIT) and _await_cri(change.socket)
            ending = "containerd runs again" if back else "containerd does not start with them either"
            raise Refusal(
                error.finding.code, f"{error.finding.evidence} The old files are back, and {ending}."
            ) from error
        finally:
            log.undo = {}
            journal.write(change.root, log)
        if change.last:
            journal.remove(change.root)


def _restart_and_confirm(change: Change) -> None:
    if not systemd.restart(daemon.UNIT):
        problem = "containerd did not start"
    elif not (running := _await_cri(change.socket)):
        problem = "containerd started, but its CRI service does not answer"
    elif running != change.expected:
        problem = f"containerd started with {running}, not {change.expected}"
    else:
        return
    lines = systemd.log(daemon.UNIT)
    # A plugin that fails only logs a warning, and the daemon carries on without it.
    telling = [line for line in lines if re.search(r"^containerd: |level=fatal|failed to load plugin.*cri", line)]
    raise Refusal("containerd_restart_failed", f"{problem}: {quote((telling or lines)[-1])}.")


def _await_cri(socket: str) -> Runtimes | None:
    deadline = time.monotonic() + CRI_PATIENCE
    while not (running := cri.running(socket)) and time.monotonic() < deadline:
        time.sleep(0.25)
    return running
