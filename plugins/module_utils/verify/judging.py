"""From a measurement to a verdict. Nothing here touches the host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, finding
from . import figures
from .history import History
from .model import (
    BROKEN,
    FAILED,
    FAULTED,
    HUNG,
    NOT_RUN,
    PASSED,
    RIGHT,
    UNVERIFIED,
    WRONG,
    Device,
    Measurement,
    Request,
    Verdict,
)

MISTAKES = {WRONG: "gave a wrong answer", FAULTED: "faulted", HUNG: "hung"}
# The causes of a probe that cannot run which keep every other CUDA program from running too.
# A missing device is not among them, because MIG instances do not outlive a reboot.
STOPS_ALL_CUDA = {
    "cuda_library_missing",
    "cuda_library_shadowed",
    "cuda_uvm_missing",
    "fabric_not_ready",
    "version_mismatch",
}


def judge(now: Measurement, request: Request, history: History) -> Verdict:
    found = [*map(_as_warning, now.findings)]
    for device in now.devices:
        found += _of_device(device, now, request, history)
    found += _lost_in_change(now, request)
    complete = now.devices and all(each.outcome == RIGHT for each in now.devices)
    if not now.devices and not found:
        found.append(finding("gpu_not_verified", "The probe found no GPU."))
    return concluded(PASSED if complete else UNVERIFIED, now, found)


def concluded(status: str, now: Measurement, found: list[Finding]) -> Verdict:
    found = sorted(dict.fromkeys(found), key=lambda each: not each.fatal)
    return Verdict(FAILED if found and found[0].fatal else status, now, found)


def doubted(now: Measurement, request: Request, history: History) -> set[str]:
    """Return the UUIDs of the GPUs with a low figure, which must be measured again before it is believed."""
    return {each.uuid for each in now.devices if each.outcome == RIGHT and _news(each, now, request, history)}


def merged(first: Measurement, second: Measurement, doubts: set[str]) -> Measurement:
    """Give each GPU the better of its two figures. A mistake counts from either, and a doubt needs both."""
    repeats = {each.uuid: each for each in second.devices}
    devices = []
    for device in first.devices:
        again = repeats.get(device.uuid)
        if device.outcome != RIGHT:
            devices.append(device)
        elif again and again.outcome == RIGHT:
            best = {name: max(value, again.figures.get(name, value)) for name, value in device.figures.items()}
            devices.append(replace(device, figures=best, findings=[*dict.fromkeys(device.findings + again.findings)]))
        elif again and again.outcome in (*MISTAKES, BROKEN):
            devices.append(again)
        elif device.uuid in doubts:
            evidence = f"{figures.called(device)} had a low figure, and could not be measured again."
            unsure = finding("gpu_not_verified", evidence, gpu=device.pci_address)
            devices.append(replace(device, outcome=NOT_RUN, figures={}, findings=[*device.findings, unsure]))
        else:
            devices.append(device)
    return replace(first, devices=devices, findings=[*dict.fromkeys(first.findings + second.findings)])


def remembered(history: History, verdict: Verdict, request: Request) -> History:
    now, good, failed = verdict.measurement, set(), set()
    for device in now.devices:
        if any(each.fatal and each.gpu in (None, device.pci_address) for each in verdict.findings):
            failed.add(device.uuid)
        elif request.accept_figures or not any(figures.compare(device, now, request, history)):
            good.add(device.uuid)
    return history.after(now, good, failed, request.accept_figures)


def _news(device: Device, now: Measurement, request: Request, history: History) -> bool:
    return any(each.code != figures.ALWAYS_SLOWER for each in figures.compare(device, now, request, history))


def _of_device(device: Device, now: Measurement, request: Request, history: History) -> list[Finding]:
    if device.outcome == RIGHT:
        return [*device.findings, *figures.compare(device, now, request, history)]
    if device.outcome == BROKEN:  # The driver itself reports the fault, so it needs no proof of the probe.
        return [_as_warning(each) if each.code in STOPS_ALL_CUDA else each for each in device.findings]
    said = [*map(_as_warning, device.findings)]
    if device.outcome not in MISTAKES:
        return said
    name = figures.called(device)
    if proof := next(_proofs(device, now, request, history), None):
        cause, *others = device.findings
        return [replace(cause, evidence=f"{name}: {cause.evidence} The same probe was right {proof}."), *others]
    evidence = f"{name} {MISTAKES[device.outcome]}; level {now.level} has not been seen right on any {device.name}."
    return [finding("gpu_probe_unproven", evidence, gpu=device.pci_address), *said]


def _proofs(device: Device, now: Measurement, request: Request, history: History) -> Iterator[str]:
    """Say where this probe has been right on this model."""
    before = figures.alike(device, now, [request.baseline])
    earlier = [uuid for uuid, tracks in history.gpus.items() if any(each.is_like(device.name, now) for each in tracks)]
    if any(each.uuid == device.uuid for each in before):
        yield "on it just before the change"
    if device.uuid in earlier:
        yield "on it earlier"
    for sibling in figures.alike(device, now, [now]):
        yield f"on {figures.called(sibling)}"
    if before or earlier:
        yield "on its model earlier"
    if figures.alike(device, now, request.references):
        yield "on its model elsewhere in the pool"


def _lost_in_change(now: Measurement, request: Request) -> list[Finding]:
    """A driver under which no CUDA program starts must not reach the pool as merely unverified."""
    before = request.baseline
    worked = {each.pci_address for each in before.devices if each.outcome == RIGHT} if before else set()
    affected = [each for each in now.devices if each.outcome != RIGHT and each.pci_address in worked]
    causes = [*now.findings, *(found for each in affected for found in each.findings)]
    cause = next((each for each in causes if each.code in STOPS_ALL_CUDA), None)
    if not (before and worked and cause):
        return []
    evidence = f"The probe was right on driver {before.driver} and kernel {before.kernel}. Now: {cause.evidence}"
    return [finding("cuda_lost_in_change", evidence, remedy=cause.remedy)]


def _as_warning(found: Finding) -> Finding:
    return replace(found, severity=WARNING)
