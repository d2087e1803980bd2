"""The fleet's health in Prometheus's text format, for node_exporter's textfile collector or a Pushgateway."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from .fleet_health import HEALTHY, UNREACHABLE, WARNING, Report

Sample = tuple[dict[str, str | None], int]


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


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> str:
    lines = [f"# HELP baremetal_gpu_{name} {meaning}", f"# TYPE baremetal_gpu_{name} gauge"]
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text or "")}"' for label, text in labels.items())
        lines.append(f"baremetal_gpu_{name}{'{' + pairs + '}' if pairs else ''} {int(value)}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
