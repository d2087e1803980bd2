"""Findings as notes for people, each said once however many hosts share it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils.basics.findings import Finding, some


def grouped(
    findings: Mapping[str, Sequence[Finding]], gpu_names: Mapping[tuple[str, str | None], str | None] | None = None
) -> list[str]:
    hosts: dict[Finding, list[str]] = {}
    for name, found in findings.items():
        for each in dict.fromkeys(found):
            hosts.setdefault(each, []).append(name)
    ordered = sorted(hosts.items(), key=lambda item: not item[0].fatal)
    return [each.note(some(names), (gpu_names or {}).get((names[0], each.gpu)) or "") for each, names in ordered]


def brief(findings: Sequence[Finding]) -> str:
    """Return the fatal findings on one line, for the task that fails. A note elsewhere gives each in full."""
    return " ".join(dict.fromkeys(f"{each.code}: {each.evidence}" for each in findings if each.fatal))
