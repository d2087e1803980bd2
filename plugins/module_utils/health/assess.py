"""Judging a host's health from what was read."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.findings import Finding, finding, quote
from ..host.observation import Observation
from . import smi, smi_status, smi_xml


@dataclass(frozen=True)
class Gpu:
    pci_address: str | None
    name: str | None = None
    uuid: str | None = None
    memory_mib: int | None = None


@dataclass
class Health:
    healthy: bool
    driver_version: str | None = None
    gpus: list[Gpu] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def assess(host: Observation, timeout: float) -> Health:
    calls = smi.call(timeout)
    findings = smi_status.findings(calls)
    report = smi_xml.parse(calls.query.stdout) if calls.query else None
    if calls.query and not findings and not (report and report.gpus):
        findings.append(
            finding("nvidia_smi_garbled", f"`nvidia-smi -q -x` ends with {quote(calls.query.stdout[-120:])}.")
        )
    gpus = [
        Gpu(each.address, each.text("product_name"), each.text("uuid"), each.number("fb_memory_usage/total"))
        for each in (report.gpus if report else [])
    ]
    named = {gpu.pci_address for gpu in gpus} | {each.gpu for each in findings}
    findings += [
        finding("gpu_missing", "It is on the PCI bus, but nvidia-smi does not list it.", gpu=gpu.address)
        for gpu in host.own_gpus
        if gpus and gpu.address not in named
    ]
    return Health(not any(each.fatal for each in findings), report.driver_version if report else None, gpus, findings)
