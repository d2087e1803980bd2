"""The fleet's health in Prometheus's text format, for node_exporter's textfile collector or a Pushgateway."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from ...module_utils.verify.model import ARITHMETIC, FAILED, PASSED, RIGHT, UNVERIFIED, Device
from .fleet_health import HEALTHY, UNREACHABLE, WARNING, Report

Sample = tuple[dict[str, str | None], float]


def render(report: Report) -> str:
    hosts = report.hosts
    findings = Counter(
        (name, code, each.severity, each.kind, each.gpu, str(bool(each.waived)).lower())
        for code, cases in report.causes.items()
        for name, each in cases
    )
    finding_labels = ("host", "code", "severity", "kind", "gpu", "waived")
    return "".join(
        [
            _gauge(
                "host_reachable",
                "Whether the host answered.",
                (({"host": each.name}, each.state != UNREACHABLE) for each in hosts),
            ),
            _gauge(
                "host_healthy",
                "Whether the host has no fatal finding.",
                (({"host": each.name}, each.state in (HEALTHY, WARNING)) for each in hosts),
            ),
            _gauge(
                "driver_info",
                "The loaded driver.",
                (({"host": each.name, "version": each.driver_version}, 1) for each in hosts if each.driver_version),
            ),
            _gauge(
                "device_healthy",
                "Whether no fatal finding concerns the GPU.",
                (
                    (
                        {"host": each.name, "gpu": gpu.pci_address, "name": gpu.name},
                        each.state_of(gpu) in (HEALTHY, WARNING),
                    )
                    for each in hosts
                    for gpu in each.gpus
                ),
            ),
            _gauge(
                "findings",
                "Root causes found.",
                ((dict(zip(finding_labels, key, strict=True)), count) for key, count in findings.items()),
            ),
            _gauge(
                "report_timestamp_seconds",
                "When the report was made.",
                [({}, int(datetime.fromisoformat(report.generated).timestamp()))],
            ),
        ]
    )


def render_verification(report: Report) -> str:
    """It shares no series with `render`, so both files can lie in one collector's folder."""
    verdicts = {host.name: host.verification for host in report.hosts}
    measured = {name: each.measurement for name, each in verdicts.items() if each}
    devices: list[tuple[dict[str, str | None], Device]] = [
        ({"host": name, "gpu": device.pci_address, "uuid": device.uuid, "name": device.name}, device)
        for name, each in measured.items()
        for device in each.devices
    ]
    blamed = {(name, one.gpu) for name, each in verdicts.items() if each for one in each.findings if one.fatal}
    return "".join(
        [
            _gauge(
                "verify_status",
                "How the host's test ended.",
                (
                    ({"host": name, "status": status}, status == (each.status if each else UNVERIFIED))
                    for name, each in verdicts.items()
                    for status in (PASSED, FAILED, UNVERIFIED)
                ),
            ),
            _gauge(
                "verify_timestamp_seconds",
                "When the host was tested.",
                (({"host": name, "level": each.level}, each.at) for name, each in measured.items()),
            ),
            _gauge(
                "verify_device_right",
                "Whether the GPU gave the right answers.",
                ((labels, device.outcome == RIGHT) for labels, device in devices),
            ),
            _gauge(
                "verify_device_failed",
                "Whether a fatal finding of the test names the GPU.",
                ((labels, (labels["host"], device.pci_address) in blamed) for labels, device in devices),
            ),
            _gauge(
                "verify_copy_bytes_per_second",
                "How fast the GPU copied.",
                (
                    (labels | {"path": figure}, value * 1e9)
                    for labels, device in devices
                    for figure, value in device.figures.items()
                    if figure != ARITHMETIC
                ),
            ),
            _gauge(
                "verify_flops",
                "The GPU's floating-point operations in a second.",
                (
                    (labels, device.figures[ARITHMETIC] * 1e9)
                    for labels, device in devices
                    if ARITHMETIC in device.figures
                ),
            ),
        ]
    )


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> str:
    lines = [f"# HELP baremetal_gpu_{name} {meaning}", f"# TYPE baremetal_gpu_{name} gauge"]
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text or "")}"' for label, text in labels.items())
        lines.append(f"baremetal_gpu_{name}{'{' + pairs + '}' if pairs else ''} {round(value)}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
