"""Giving a host's containerd the nvidia handler: planned here, validated and landed there."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import finding
from ...module_utils.basics.outcome import Outcome
from ...module_utils.containerd.config_tree import Dump
from ...module_utils.containerd.inspection import Inspection, fingerprint
from ...module_utils.containerd.transaction import Change
from ..basics.remote import Remote
from . import plan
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
        return outcome.result(release=None, config_version=None, restarted=False)
    found = serial.load(Inspection, answer["inspection"])

    def dump_with(replaced: dict[str, str]) -> Dump:
        trial = json.dumps({"executable": found.executable, "root": found.root.path, "replaced": replaced})
        return serial.load(Dump, remote.call("containerd_files", {"dump": trial})["dump"])

    planned = plan.plan(found, Wishes(options.set_as_default, options.enable_cri), dump_with)
    plan.verify(found, planned, dump_with)
    restart = options.restart and found.meant_to_run and (found.running != planned.expected or found.interrupted)
    facts = {"release": found.release, "config_version": planned.config_version}
    if restart and found.harm_of_restart:
        outcome.findings.append(finding("change_deferred", f"containerd is unchanged: {found.harm_of_restart}."))
        return outcome.result(**facts, restarted=False)
    before = {each.path: each.text for each in (*found.tree, found.drop_in)}
    for edit in planned.edits:
        outcome.changes.append(f"write {edit.path}")
        outcome.show(edit.path, _masked(before[edit.path]), _masked(edit.text))
    if restart:
        outcome.changes.append("restart containerd")
    if apply and outcome.changes:
        change = Change(
            found.root.path, fingerprint(found.tree), planned.edits, restart, found.socket, planned.expected
        )
        remote.call("containerd_files", {"land": json.dumps(serial.dump(change))})
    return outcome.result(**facts, restarted=restart)


def _masked(text: str | None) -> str:
    return SECRET.sub(r'\1"(hidden)"', text or "")
