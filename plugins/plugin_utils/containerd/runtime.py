"""Giving a host's containerd the nvidia handler: planned here, validated and landed there."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding, finding
from ...module_utils.basics.outcome import Outcome
from ...module_utils.containerd.config_tree import ConfigFile, Dump
from ...module_utils.containerd.cri import Runtimes
from ...module_utils.containerd.inspection import Inspection, fingerprint
from ...module_utils.containerd.transaction import Change
from ..basics.remote import Remote
from . import plan, revert
from .plan import Wishes

SECRET = re.compile(r"""(?i)(\b(?:password|auth|identitytoken|authorization)["']?[ \t]*=[ \t]*)[^\n]*""")


@dataclass(frozen=True)
class Options:
    executable: str | None = None
    config: str | None = None
    restart: bool = True
    set_as_default: bool | None = None
    enable_cri: bool = False

    def location(self) -> dict[str, str | None]:
        return {"executable": self.executable or None, "config": self.config or None}


def ensure(remote: Remote, options: Options, apply: bool) -> dict[str, Any]:
    return ensure_inspected(remote, remote.call("containerd_files", {"inspect": options.location()}), options, apply)


def ensure_inspected(remote: Remote, answer: dict[str, Any], options: Options, apply: bool) -> dict[str, Any]:
    outcome = Outcome()
    if not answer["inspection"]:
        outcome.findings += [serial.load(Finding, each) for each in answer["findings"]]
        return outcome.result(release=None, config_version=None, restarted=False)
    found = serial.load(Inspection, answer["inspection"])
    dump_with = partial(_dump_with, remote, found)
    planned = plan.plan(found, Wishes(options.set_as_default, options.enable_cri), dump_with)
    plan.verify(found, planned, dump_with)
    change = _change(found, planned.edits, planned.expected, options)
    facts = {"release": found.release, "config_version": planned.config_version}
    if change.restart and found.harm_of_restart:
        outcome.findings.append(finding("change_deferred", f"containerd is unchanged: {found.harm_of_restart}."))
        return outcome.result(**facts, restarted=False)
    _land(remote, found, change, outcome, apply)
    return outcome.result(**facts, restarted=change.restart)


def remove(remote: Remote, options: Options, apply: bool) -> dict[str, Any]:
    """Take the collection's own edits out again."""
    outcome = Outcome()
    answer = remote.call("containerd_files", {"inspect": options.location()})["inspection"]
    found = serial.load(Inspection, answer) if answer else None
    if found and found.journal.written:
        edits, expected = revert.plan(found, partial(_dump_with, remote, found))
        _land(remote, found, replace(_change(found, edits, expected, options), last=True), outcome, apply)
    return outcome.result()


def _dump_with(remote: Remote, found: Inspection, replaced: dict[str, str]) -> Dump:
    trial = json.dumps({"executable": found.executable, "root": found.root.path, "replaced": replaced})
    return serial.load(Dump, remote.call("containerd_files", {"dump": trial})["dump"])


def _change(found: Inspection, edits: list[ConfigFile], expected: Runtimes, options: Options) -> Change:
    stale = found.running != expected or bool(found.journal.undo)
    restart = options.restart and found.meant_to_run and stale
    return Change(found.root.path, fingerprint(found.tree), edits, restart, found.socket, expected)


def _land(remote: Remote, found: Inspection, change: Change, outcome: Outcome, apply: bool) -> None:
    before = {each.path: each.text for each in (*found.tree, found.drop_in)}
    for edit in change.edits:
        outcome.changes.append(f"{'remove' if edit.text is None else 'write'} {edit.path}")
        outcome.show(edit.path, _masked(before[edit.path]), _masked(edit.text))
    outcome.changes += ["restart containerd"] if change.restart else []
    if apply and (outcome.changes or change.last):
        remote.call("containerd_files", {"land": json.dumps(serial.dump(change))})


def _masked(text: str | None) -> str:
    return SECRET.sub(r'\1"(hidden)"', text or "")
