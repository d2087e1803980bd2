"""The fleet's health in Prometheus's text format, for node_exporter's textfile collector or a Pushgateway."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

from ...module_utils.verify.model import ARITHMETIC, FAILED, PASSED, RIGHT, UNVERIFIED, Device
from . import fleet_status
from .fleet_health import HEALTHY, UNREACHABLE, WARNING, Report
from .fleet_status import NodeStatus, PoolReport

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


def render_status(report: fleet_status.Report) -> str:
    def of_pools(name: str, meaning: str, value: Callable[[PoolReport], float]) -> str:
        return _gauge(f"pool_{name}", meaning, (({"pool": each.name}, value(each)) for each in report.pools))

    def of_nodes(name: str, meaning: str, samples: Callable[[NodeStatus], Iterable[Sample]]) -> str:
        nodes = ((pool.name, each) for pool in report.pools for each in pool.nodes)
        listed = (
            ({"pool": pool, "host": each.host} | more, value) for pool, each in nodes for more, value in samples(each)
        )
        return _gauge(f"node_{name}", meaning, listed)

    by_state: list[Sample] = [
        ({"pool": each.name, "state": state}, count) for each in report.pools for state, count in each.counts.items()
    ]
    rollouts: list[Sample] = [
        ({"pool": each.name, "state": each.rollout.state}, 1) for each in report.pools if each.rollout
    ]
    return "".join(
        [
            _gauge("pool_nodes", "The pool's nodes in each state.", by_state),
            of_pools("nodes_up_to_date", "The nodes that run the active revision.", lambda each: each.up_to_date),
            _gauge("pool_rollout_info", "The state of the pool's latest rollout.", rollouts),
            of_pools("rollout_progress_timestamp_seconds", "When it last moved.", lambda each: each.progressed_at),
            of_pools(
                "rollout_gpu_seconds",
                "The GPU time that it has spent in maintenance.",
                lambda each: each.gpu_hours(report.at, only_rollout=True) * 3600,
            ),
            of_pools("reconcile_timestamp_seconds", "When reconcile.yml last ran.", lambda each: each.reconciled_at),
            of_nodes("state", "The node's state.", lambda each: [({"state": each.position.state}, 1)]),
            of_nodes(
                "verified_timestamp_seconds",
                "When the node's GPUs were last tested.",
                lambda each: (
                    [({"status": each.verification.status}, each.verification.at)] if each.verification else []
                ),
            ),
            _gauge("status_timestamp_seconds", "When the status was read.", [({}, report.at)]),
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
