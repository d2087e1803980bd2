"""A user's decision to accept a finding. It stays visible, and stops counting as fatal."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..basics.finding_table import TABLE
from ..basics.findings import Finding, Refusal, finding, shown
from ..host import pci

SHAPE = "Write a list of mappings, each with code and reason, and optionally gpu (a PCI address) and host."
# A waiver for a dead GPU holds whether or not the kernel log says why it is dead.
KINDS_OF = {"gpu_not_started": "gpu_missing", "power_cable_loose": "gpu_missing"}


@dataclass(frozen=True)
class Waiver:
    code: str
    reason: str
    gpu: str | None = None
    host: str | None = None


def parse(name: str, value: object) -> list[Waiver]:
    if not isinstance(value, (list, tuple)):
        raise Refusal("invalid_setting", f"{name} is not a list.", remedy=SHAPE)
    return [_one(f"Entry {number} of {name}", each) for number, each in enumerate(value, 1)]


def apply(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> list[Finding]:
    result = []
    for each in findings:
        codes = (each.code, KINDS_OF.get(each.code) if each.gpu else None)
        reason = next((one.reason for one in waivers if one.code in codes and one.gpu in (None, each.gpu)), None)
        result.append(replace(each, waived=reason) if reason else each)
        if reason and each.code == "inforom_corrupt":
            evidence = "inforom_corrupt is waived, but the GPU Operator's validator knows nothing of waivers."
            result.append(finding("operator_will_stall", evidence, gpu=each.gpu))
    return result


def _one(where: str, entry: object) -> Waiver:
    if not isinstance(entry, Mapping) or entry.keys() - {"code", "reason", "gpu", "host"}:
        raise Refusal("invalid_setting", f"{where} is not a waiver.", remedy=SHAPE)
    code, reason, gpu, host = (" ".join(str(entry.get(key) or "").split()) for key in ("code", "reason", "gpu", "host"))
    if code not in TABLE:
        close = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(code[:100], TABLE, 1))
        raise Refusal("invalid_setting", f"{where} has the unknown code {shown(code)}.{close}")
    if not reason:
        raise Refusal("invalid_setting", f"{where} has no reason.", remedy=SHAPE)
    if gpu and not pci.address_in(gpu):
        raise Refusal(
            "invalid_setting",
            f"{where} has gpu {shown(gpu)}.",
            remedy='Write a quoted PCI address, as in "0000:07:00.0".',
        )
    return Waiver(code, reason, pci.address_in(gpu), host or None)
