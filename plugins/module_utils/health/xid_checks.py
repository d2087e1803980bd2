"""Judging the kernel log's Xid and SXid lines."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from ..basics.codes.entry import REBOOT, WARNING
from ..basics.findings import Finding, finding, quote
from ..host import pci
from . import xid_table as table
from .kernel_log import Log

# Anchored on the driver's own prefix, so that a process name cannot pass for an event.
EVENT = re.compile(r"(?:NVRM: |nvswitch\d*: )(S?Xid) \(([^)]*)\): (\d{1,5})(.*)")
UNLISTED = "Look the number up in NVIDIA's Xid catalogue."


def findings(log: Log) -> list[Finding]:
    events = [(found, line) for line in log.xids if (found := EVENT.search(line))]
    judged: dict[tuple[str, str | None, str, str | None], Finding] = {}
    for found, line in events:
        kind, device, number, rest = found.groups()
        evidence = f"{kind} {number} in the kernel log: {quote(line)}."
        if (
            each := _sxid(int(number), rest, evidence)
            if kind == "SXid"
            else _xid(int(number), rest, evidence, pci.address_in(device))
        ):
            recovery = _recovery(int(number), rest) if kind == "Xid" else None
            judged.setdefault((number, each.gpu, each.severity, recovery), replace(each, recovery=recovery))
    roots = _first_causes(judged.values())
    fell = log.notice("GPU has fallen off the bus")
    if fell and "Xid" not in fell and (gpu := pci.address_in(fell)):  # A lost GPU may log no Xid.
        return [finding("gpu_missing", f"The kernel log says {quote(fell)}.", gpu=gpu), *roots]
    return roots


def _first_causes(in_order: Iterable[Finding]) -> list[Finding]:
    """Fold under a GPU's first fatal Xid those that followed it."""
    roots: list[Finding] = []
    for each in in_order:
        at = next((at for at, root in enumerate(roots) if each.gpu and root.gpu == each.gpu and root.fatal), None)
        if at is None:
            roots.append(each)
        else:
            roots[at] = replace(roots[at], consequences=[*roots[at].consequences, each])
    return roots


def _xid(number: int, rest: str, evidence: str, gpu: str | None) -> Finding | None:
    if number in table.HARMLESS or number == table.CLEAN_UP:
        return None
    if number in table.APPLICATION:
        return finding("xid_application", evidence, gpu=gpu)
    if number in table.HARDWARE:
        meaning, remedy = table.HARDWARE[number]
        return finding("xid", f"{evidence} That is: {meaning}.", gpu=gpu, remedy=remedy)
    if number == table.RECOVERY_ACTION:
        return None if "to 0x0" in rest else finding("xid", evidence, gpu=gpu, kind=REBOOT)
    if number in table.NEEDS_RESET:
        return finding("xid", evidence, gpu=gpu, kind=REBOOT)
    if number in table.SAYS_IF_FATAL and re.search(r"\bFatal\b", rest):
        return finding("xid", evidence, gpu=gpu)
    return finding("xid", evidence, gpu=gpu, severity=WARNING, remedy=UNLISTED)


def _recovery(number: int, rest: str) -> str | None:
    return REBOOT if number == table.RECOVERY_ACTION and table.REBOOT_ACTION in rest else table.RECOVERY.get(number)


def _sxid(number: int, rest: str, evidence: str) -> Finding | None:
    if number in table.ALWAYS_FATAL_SXIDS or rest.startswith(", Fatal"):
        return finding("sxid", evidence)
    if rest.startswith(", Non-fatal"):
        return finding("sxid", evidence, severity=WARNING, remedy="Nothing, unless it repeats.")
    return None  # The lines that follow an SXid with its details.
