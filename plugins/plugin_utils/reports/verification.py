"""What the CUDA probe found, as tables, as JSON and as lines of the summary."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.basics import serial
from ...module_utils.basics.findings import some
from ...module_utils.health import waivers
from ...module_utils.verify.model import ARITHMETIC, FAILED, FIGURES, PASSED, UNVERIFIED, Device, Measurement, Verdict
from . import table
from .fleet_health import Report

FORMAT = 1
UNITS = "Copies are in GB/s, and arithmetic is in GFLOP/s."
COLUMNS = ("host", "gpu", "model", "result", *FIGURES)


def waived(verdict: Verdict, accepted: Sequence[waivers.Waiver]) -> Verdict:
    """A failure that the user accepts is still no pass."""
    found = waivers.apply(verdict.findings, accepted)
    is_excused = verdict.status == FAILED and not any(each.fatal for each in found)
    return replace(verdict, status=UNVERIFIED if is_excused else verdict.status, findings=found)


def rows(verdicts: Mapping[str, Verdict]) -> list[dict[str, str]]:
    return [
        {
            "host": name,
            "gpu": _called(device),
            "model": device.name,
            "result": _result(device, verdict),
            **{each: _number(device.figures.get(each)) for each in FIGURES},
        }
        for name, verdict in verdicts.items()
        for device in verdict.measurement.devices
    ]


def figures(verdicts: Mapping[str, Verdict]) -> str:
    listed = rows(verdicts)
    return f"{table.render(COLUMNS, listed)}\n{UNITS}" if listed else ""


def lines(verdicts: Mapping[str, Verdict], with_causes: bool) -> str:
    """Say how each host's test ended, once for all hosts on which it ended alike."""
    hosts: dict[tuple[str, str], list[str]] = {}
    for name, verdict in verdicts.items():
        causes = verdict.findings if with_causes and verdict.status == UNVERIFIED else []
        why = "".join(dict.fromkeys(f"\n  {each.code}: {each.evidence}" for each in causes))
        tools = "".join(f", {each.name} {each.status}" for each in verdict.tools)
        hosts.setdefault((f"{verdict.status} ({verdict.measurement.level}{tools})", why), []).append(name)
    return "\n".join(f"GPU test {how}: {some(names)}.{why}" for (how, why), names in sorted(hosts.items()))


def comparison(name: str, before: Measurement, after: Measurement) -> str:
    earlier = {each.uuid: each.figures for each in before.devices}
    listed = [
        {
            "gpu": _called(device),
            "figure": f"{figure} ({'GFLOP/s' if figure == ARITHMETIC else 'GB/s'})",
            "before": _number(old),
            "after": _number(device.figures[figure]) if figure in device.figures else device.outcome,
            "change": f"{device.figures[figure] / old - 1:+.1%}" if figure in device.figures and old else "-",
        }
        for device in after.devices
        for figure, old in earlier.get(device.uuid, {}).items()
    ]
    heading = f"The canary {name}, before ({_stack(before)}) and after ({_stack(after)}):"
    return f"{heading}\n{table.render(list(listed[0]), listed)}" if listed else ""


def of_report(report: Report) -> dict[str, Verdict]:
    return {host.name: host.verification for host in report.hosts if host.verification}


def to_json(report: Report) -> str:
    statuses = {host.name: host.verification.status if host.verification else UNVERIFIED for host in report.hosts}
    counted = Counter(statuses.values())
    hosts = [
        {"name": host.name, "status": statuses[host.name], "verdict": host.verification, "findings": host.findings}
        for host in report.hosts
    ]
    counts = {each: counted[each] for each in (PASSED, FAILED, UNVERIFIED)}
    data = {"format": FORMAT, "generated": report.generated, "counts": counts, "hosts": hosts}
    return json.dumps(serial.dump(data), indent=2) + "\n"


def _result(device: Device, verdict: Verdict) -> str:
    return next((each.code for each in verdict.findings if each.gpu == device.pci_address), device.outcome)


def _called(device: Device) -> str:
    return f"{device.index} {device.uuid[:12]}" if device.uuid.startswith("MIG-") else str(device.index)


def _stack(measurement: Measurement) -> str:
    return f"driver {measurement.driver}, kernel {measurement.kernel}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
