"""Giving a host's containerd the nvidia handler: planned here, validated and landed there."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.codes.entry import WARNING
from ...module_utils.basics.findings import Finding, Refusal, finding, quote
from ...module_utils.basics.outcome import Outcome
from ...module_utils.containerd.config_tree import ConfigFile, Dump, masked
from ...module_utils.containerd.handlers import Runtimes
from ...module_utils.containerd.inspection import Inspection, fingerprint
from ...module_utils.containerd.transaction import Change
from ..ansible_api.remote import Remote
from . import plan, revert
from .plan import RuntimeSettings

EXCUSE = "To let a monitoring agent or the like pass, name its unit or program in gpu_maintenance_excused."
ENDS_THE_WAIT = (
    "Run again when that work has ended; `control.yml -e baremetal_gpu_action=park` keeps new jobs off the node until "
    "then. Or set nvidia_containerd_restart to false, which writes the files now for the host's next boot. "
) + EXCUSE


@dataclass(frozen=True)
class Options:
    executable: str | None = None
    config: str | None = None
    restart: bool = True
    set_as_default: bool | None = None
    enable_cri: bool = False
    excused: list[str] = field(default_factory=list)

    def location(self) -> dict[str, Any]:
        """Return what the host needs to inspect its containerd."""
        return {"executable": self.executable or None, "config": self.config or None, "excused": self.excused}


def ensure(remote: Remote, options: Options, apply: bool) -> dict[str, Any]:
    answer = remote.call("containerd_files", {"inspect": options.location()})
    return ensure_inspected(remote, answer, options, apply, last_word=True)


def ensure_inspected(
    remote: Remote, answer: dict[str, Any], options: Options, apply: bool, last_word: bool = False
) -> dict[str, Any]:
    """Without `last_word`, this is a plan, which `ensure` follows if it has changes."""
    outcome = Outcome()
    if not answer["inspection"]:
        outcome.findings += [serial.load(Finding, each) for each in answer["findings"]]
        return outcome.result(release=None, config_version=None, restarted=False)
    found = serial.load(Inspection, answer["inspection"])
    dump_with = partial(_dump_with, remote, found)
    planned = plan.plan(found, RuntimeSettings(options.set_as_default, options.enable_cri), dump_with)
    plan.verify(found, planned, dump_with)
    change = replace(_change(found, planned.edits, planned.expected, options), inherited=planned.inherited)
    facts = {"release": found.release, "config_version": planned.config_version}
    if harm := _land(remote, found, change, outcome, apply):
        if reason := found.present.cri_error or found.present.error:
            raise plan.cri_does_not_load(found, f"{reason}. Mending that has to wait: {harm}", ENDS_THE_WAIT)
        outcome.findings.append(finding("change_deferred", f"containerd is unchanged: {harm}.", remedy=ENDS_THE_WAIT))
    restarted = change.restart and not harm
    if found.meant_to_run and not found.running and not (restarted and (apply or not last_word)):
        outcome.findings.append(_silent_cri(found))
    return outcome.result(**facts, restarted=restarted)


def remove(remote: Remote, options: Options, apply: bool) -> dict[str, Any]:
    """Take the collection's own edits out again."""
    outcome = Outcome()
    answer = remote.call("containerd_files", {"inspect": options.location()})["inspection"]
    found = serial.load(Inspection, answer) if answer else None
    if found and found.journal.written:
        edits, expected = revert.plan(found, partial(_dump_with, remote, found))
        if harm := _land(remote, found, replace(_change(found, edits, expected, options), last=True), outcome, apply):
            remedy = f"Run again when that work has ended. {EXCUSE}"
            raise Refusal("containerd_change_unsafe", f"containerd is unchanged: {harm}.", remedy=remedy)
    return outcome.result()


def _silent_cri(found: Inspection) -> Finding:
    """Report a CRI service that is down, where no restart has shown that it comes up with the planned files."""
    mended = found.present.error or found.present.cri_error or found.present.cri_disabled
    if found.cri_failure and not mended:
        raise Refusal("cri_unavailable", f"With its present files containerd logged {quote(found.cri_failure)}.")
    evidence = f"It does not answer at {found.socket}, and containerd was not restarted."
    return finding("cri_unavailable", evidence, remedy="Restart containerd, or let this role do so.", severity=WARNING)


def _dump_with(remote: Remote, found: Inspection, replaced: dict[str, str]) -> Dump:
    trial = json.dumps({"executable": found.executable, "root": found.root.path, "replaced": replaced})
    return serial.load(Dump, remote.call("containerd_files", {"dump": trial})["dump"])


def _change(found: Inspection, edits: list[ConfigFile], expected: Runtimes | None, options: Options) -> Change:
    stale = found.running != expected or bool(found.journal.undo)
    restart = options.restart and found.meant_to_run and stale
    return Change(
        found.root.path, fingerprint(found.tree), edits, restart, found.socket, expected, found.release, options.excused
    )


def _land(remote: Remote, found: Inspection, change: Change, outcome: Outcome, apply: bool) -> str:
    """Make the change and return "", or make none of it and say what its restart would harm."""
    harm = found.harm_of_restart if change.restart else ""
    if apply and not harm and (change.edits or change.restart or change.last):
        harm = remote.call("containerd_files", {"land": json.dumps(serial.dump(change))})["harm"]
    if harm:
        return harm
    before = {each.path: each.text for each in (*found.tree, found.drop_in)}
    for edit in change.edits:
        outcome.changes.append(f"{'remove' if edit.text is None else 'write'} {edit.path}")
        outcome.show(edit.path, masked(before[edit.path]), masked(edit.text))
    outcome.changes += ["restart containerd"] if change.restart else []
    return ""
