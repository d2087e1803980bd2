"""The fleet's health for a terminal, grouped by cause."""

from __future__ import annotations

from collections import Counter

from ...module_utils.basics.finding_table import TABLE
from ...module_utils.basics.findings import Finding, some
from . import table
from .fleet_health import HEALTHY, HostReport, Report

COLUMNS = ("host", "state", "gpus", "driver", "findings")
MOST_ROWS = 40
MOST_CASES = 10


def render(report: Report) -> str:
    # On a large fleet the healthy hosts are only counted.
    shown = [host for host in report.hosts if host.state != HEALTHY or len(report.hosts) <= MOST_ROWS]
    counts = ", ".join(f"{count} {state}" for state, count in report.counts.items() if count)
    parts = [table.render(COLUMNS, list(map(_row, shown)))] if shown else []
    parts += [_cause(code, cases) for code, cases in report.causes.items()]
    return "\n\n".join([*parts, f"Hosts: {counts}."])


def gpu_summary(names: list[str | None]) -> str:
    return ", ".join(f"{count} x {name or 'unknown'}" for name, count in Counter(names).items()) or "-"


def _row(host: HostReport) -> dict[str, str]:
    codes = dict.fromkeys(each.code + (" (waived)" if each.waived else "") for each in host.findings)
    cells = (host.name, host.state, gpu_summary([gpu.name for gpu in host.gpus]), host.driver_version, some(codes))
    return {column: cell or "-" for column, cell in zip(COLUMNS, cells, strict=True)}


def _cause(code: str, cases: list[tuple[str, Finding]]) -> str:
    first, hosts = cases[0][1], len(dict(cases))
    places: dict[str, list[str]] = {}
    for name, each in cases:
        text = each.evidence + (f" Waived: {each.waived}" if each.waived else "")
        places.setdefault(text, []).append(f"{name} GPU {each.gpu}" if each.gpu else name)
    lines = [f"{code} ({first.kind}), {first.severity}, on {hosts} host{'s' * (hosts > 1)}", TABLE[code].meaning]
    lines += [f"{some(where)}: {text}" for text, where in list(places.items())[:MOST_CASES]]
    if len(places) > MOST_CASES:
        lines.append(f"... and {len(places) - MOST_CASES} more; gpu_health_report_dir gives them all.")
    if explained := dict.fromkeys(one.code for _name, each in cases for one in each.consequences if one.code != code):
        lines.append(f"It also explains: {some(explained)}.")
    return "\n  ".join(lines + [f"Next: {remedy}" for remedy in dict.fromkeys(each.remedy for _name, each in cases)])
