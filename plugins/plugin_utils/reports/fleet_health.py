"""A fleet's health as data. Every format of the report is a view of this."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ...module_utils.health.assess import Gpu, Health
from ...module_utils.health.validator import Stage
from ...module_utils.host.observation import Observation
from ...module_utils.verify.model import Verdict

FORMAT = 1
HEALTHY, WARNING, SICK, UNREACHABLE = STATES = ("healthy", "warning", "sick", "unreachable")


@dataclass(frozen=True)
class HostReport:
    name: str
    state: str
    driver_version: str | None
    gpus: list[Gpu]
    findings: list[Finding]
    validator: list[Stage]
    gpu_jobs: list[str]
    verification: Verdict | None = None

    def state_of(self, gpu: Gpu) -> str:
        """A fault of the whole host is a fault for each of its GPUs. Being parked for a listed cause is none."""
        causes = [each for each in self.findings if each.code != "node_parked"]
        concerning = [
            each
            for each in (causes if any(one.fatal for one in causes) else self.findings)
            if each.gpu is None or gpu.pci_address in (one.gpu for one in (each, *each.consequences))
        ]
        return _state(concerning)


@dataclass(frozen=True)
class Report:
    hosts: list[HostReport]
    cluster_findings: list[Finding]
    generated: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(host.state for host in self.hosts)
        return {state: counted[state] for state in STATES}

    @property
    def causes(self) -> dict[str, list[tuple[str, Finding]]]:
        """Each code with where it was found; fatal codes first, then the most widespread."""
        grouped: dict[str, list[tuple[str, Finding]]] = {}
        for name, findings in [
            ("cluster", self.cluster_findings),
            *((host.name, host.findings) for host in self.hosts),
        ]:
            for each in findings:
                grouped.setdefault(each.code, []).append((name, each))
        for cases in grouped.values():
            cases.sort(key=lambda case: not case[1].fatal)
        return dict(sorted(grouped.items(), key=lambda item: (not item[1][0][1].fatal, -len(item[1]))))


def host_report(
    name: str, host: Observation | None, health: Health | None, findings: list[Finding], verdict: Verdict | None = None
) -> HostReport:
    health = health or _as_probed(verdict)
    # A GPU that the driver cannot see is the one that most needs its place in the report.
    addresses = [gpu.address for gpu in (host.own_gpus if host else [])] + [each.gpu for each in findings if each.gpu]
    gpus = {address: Gpu(address) for address in addresses} | {gpu.pci_address or "": gpu for gpu in health.gpus}
    jobs = host.workload.gpu_jobs if host else []
    ordered = [gpus[address] for address in sorted(gpus)]
    return HostReport(name, _state(findings), health.driver_version, ordered, findings, health.validator, jobs, verdict)


def to_json(report: Report) -> str:
    causes = [{"code": code, "hosts": list(dict(cases))} for code, cases in report.causes.items()]
    return (
        json.dumps({"format": FORMAT, "counts": report.counts, "causes": causes, **serial.dump(report)}, indent=2)
        + "\n"
    )


def _as_probed(verdict: Verdict | None) -> Health:
    """A host that fails its test is parked before its health is read. A MIG instance does not name its GPU."""
    if not verdict:
        return Health(healthy=False)
    whole = [each for each in verdict.measurement.devices if not each.uuid.startswith("MIG-")]
    return Health(
        False, verdict.measurement.driver or None, [Gpu(each.pci_address, each.name, each.uuid) for each in whole]
    )


def _state(findings: list[Finding]) -> str:
    if any(each.code == "host_unreachable" for each in findings):
        return UNREACHABLE
    return SICK if any(each.fatal for each in findings) else WARNING if findings else HEALTHY
