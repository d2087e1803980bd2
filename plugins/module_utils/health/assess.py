"""A host's health: reads what the checks need, runs them, and arranges their findings."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from ..basics import commands, versions
from ..basics.codes.health import DEGRADED_LINKS
from ..basics.findings import Finding, Refusal, finding, quote, some
from ..basics.record import Record
from ..containerd import inspection
from ..gpu_settings import kept
from ..host import kubelet, rdma, topology
from ..host.observation import Observation
from ..host.pci import KnownGpus
from ..packages import managers, moves
from ..repair import history, noting, offenders
from ..runtimes import ensure as runtimes
from ..slurm import gpus as slurm_gpus
from ..slurm.gres import Lines
from ..toolkit import cdi
from . import (
    causes,
    counters,
    driver_checks,
    enroot_checks,
    fabric_checks,
    gpu_checks,
    host_checks,
    kernel_log,
    log_checks,
    nvlink,
    nvlink_checks,
    peer_checks,
    port_checks,
    service_checks,
    smi,
    smi_status,
    smi_xml,
    stack_checks,
    validator,
    waivers,
    xid_checks,
)
from .request import Request
from .smi_xml import Reading
from .validator import Stage


@dataclass(frozen=True)
class Gpu:
    pci_address: str | None
    name: str | None = None
    uuid: str | None = None
    serial: str | None = None
    memory_mib: int | None = None
    mig_mode: str | None = None
    part_number: str | None = None
    vbios: str | None = None
    counters: dict[str, int] = field(default_factory=dict, hash=False)


@dataclass
class Health:
    healthy: bool
    driver_version: str | None = None
    gpus: list[Gpu] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    validator: list[Stage] = field(default_factory=list)
    slurm: Lines | None = None

    @property
    def stalls_validator(self) -> Stage | None:
        return next((stage for stage in self.validator if stage.outcome == validator.FAILS), None)


def assess(
    host: Observation, request: Request, inspect: inspection.Inspector | None = None, ask_slurm: bool = False
) -> Health:
    with ThreadPoolExecutor(1) as pool:  # The stack's checks mostly wait for programs, as nvidia-smi and the log do.
        containerd = pool.submit(inspect or inspection.inspector(host.workload), None, None)
        calls = smi.call(request.timeout, nvlink.is_possible(host.own_gpus))
        # The rest comes after nvidia-smi, which creates the device nodes that it looks for.
        of_stack = pool.submit(lambda: list(_guarded("the container stack", lambda: _stack(host, containerd.result()))))
        log = kernel_log.read()
    report, from_smi = read_smi(calls)
    readings = report.gpus if report else []
    from_gpus = [each for gpu in readings for each in gpu_checks.findings(gpu, topology.slot_width(gpu.address))]
    working = readings if host.loaded and calls.plain and calls.plain.ok else []
    lines, of_slurm = _slurm(host, working, request) if ask_slurm else (None, [])
    found = [
        *_guarded("the GPUs", lambda: _census(host, request, log, calls, readings)),
        *_guarded("the driver", lambda: _driver(host, request, log)),
        *_guarded("the disks", host_checks.storage),
        *_guarded("the packages", lambda: host_checks.packages(host)),
        *from_smi,
        *from_gpus,
        *xid_checks.findings(log),
        *log_checks.faults(log, [gpu.address for gpu in host.own_gpus]),
        *_guarded("the fabric", lambda: fabric_checks.findings(host, from_gpus)),
        *nvlink_checks.findings(calls, readings, host.gpus, time.time() - host.system.booted),
        *_guarded("the network ports", lambda: _ports(host, readings)),
        *_guarded("the services", lambda: _services(host, working, request)),
        *of_stack.result(),
        *_guarded("the container runtimes", lambda: runtimes.findings(host.workload, Record())),
        *of_slurm,
        *enroot_checks.findings(bool(host.loaded)),
    ]
    if log.problem:
        found.append(finding("check_incomplete", f"The kernel log was not read to its end: {log.problem}."))
    roots = causes.arrange(
        replace(each, severity=request.link_severity) if each.code in DEGRADED_LINKS else each for each in found
    )
    stages = validator.predict(bool(calls.plain and calls.plain.ok), {each.code for each in from_smi}, roots)
    findings = sorted(waivers.apply(roots, request.waivers), key=lambda each: not each.fatal)
    version = (report and report.driver_version) or (host.loaded.version if host.loaded else None)
    is_healthy = not any(each.fatal for each in findings)
    health = Health(is_healthy, version, list(map(_describe, readings)), findings, stages, lines)
    of_history = list(_guarded("the GPUs' history", lambda: _history(health, host, request.remember)))
    return replace(health, findings=[*findings, *waivers.apply(of_history, request.waivers)])


def read_smi(calls: smi.Calls) -> tuple[smi_xml.Report | None, list[Finding]]:
    findings = smi_status.findings(calls)
    report = smi_xml.parse(calls.query.stdout) if calls.query else None
    if calls.query and not findings and not report:
        findings.append(
            finding("nvidia_smi_garbled", f"`nvidia-smi -q -x` ends with {quote(calls.query.stdout[-120:])}.")
        )
    return report, findings


def _guarded(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """One unreadable part must not hide what the others found."""
    try:
        yield from check()
    except (Refusal, OSError) as error:
        reason = error.finding.evidence if isinstance(error, Refusal) else f"{error}."
        yield finding("check_incomplete", f"Could not check {subject}: {reason}")


def _census(
    host: Observation, request: Request, log: kernel_log.Log, calls: smi.Calls, readings: list[Reading]
) -> Iterator[Finding]:
    """Name the GPUs that are not up, with the reason where the kernel log gives one."""
    listed = [each.address for each in readings]
    is_known = listed or (calls.plain and calls.plain.status in smi_status.NO_GPU_IS_UP)
    down = [gpu.address for gpu in host.own_gpus if is_known and gpu.address not in listed]
    explained = {each.gpu: each for each in log_checks.start_failures(log, down, others_work=bool(listed))}
    yield from explained.values()
    known = Record().get("gpus", KnownGpus) or KnownGpus([])
    missing = gpu_checks.census(host.gpus, listed, known.addresses, request.expected_gpus)
    yield from (each for each in missing if each.gpu not in explained)


def _driver(host: Observation, request: Request, log: kernel_log.Log) -> Iterator[Finding]:
    active = moves.recorded(Record(), "driver").active
    pin = request.expected_version or (versions.upstream(active.version) if active else "")
    yield from driver_checks.findings(host, driver_checks.read_disk(host.system.kernel), log, pin)


def _services(host: Observation, working: list[Reading], request: Request) -> Iterator[Finding]:
    active = (kept.recorded(Record()) or kept.Kept()).active
    if not (active and working):
        yield from service_checks.findings(host, working)
        return
    from ..gpu_settings import drift  # Hosts compile each import afresh, and most have no settings.

    yield from service_checks.findings(host, working, drift.without_persistence(active, working))
    yield from drift.findings(active, working, request.timeout)


def _history(health: Health, host: Observation, remember: bool) -> Iterator[Finding]:
    now = int(time.time())
    if remember:
        noting.remember(health, host, now)
    yield from offenders.findings(noting.after(history.recorded(Record()), health, host, now), now)


def _ports(host: Observation, readings: list[Reading]) -> Iterator[Finding]:
    ports, known = rdma.ports(), Record().get("ports", rdma.KnownPorts) or rdma.KnownPorts()
    yield from port_checks.findings(ports, known, len(host.gpus), host.system.booted, time.time())
    yield from peer_checks.findings(host, readings, ports)


def _slurm(host: Observation, readings: list[Reading], request: Request) -> tuple[Lines | None, list[Finding]]:
    try:
        compared = "slurmd" in host.workload.services and slurm_gpus.compare(host, readings, request.timeout)
    except Refusal as refusal:
        return None, [finding("check_incomplete", f"Could not check Slurm: {refusal.finding.evidence}")]
    return (compared.lines, compared.findings) if compared else (None, [])


def _stack(host: Observation, containerd: inspection.Inspection | None) -> Iterator[Finding]:
    node = kubelet.observe(host.workload)
    if containerd:
        yield from stack_checks.configuration(
            containerd, serves_kubelet=bool(node and node.socket == containerd.socket)
        )
    if node:
        yield from stack_checks.daemon(node, containerd)
    reader = containerd.release if containerd and node and node.socket == containerd.socket else None
    yield from stack_checks.cdi_specs(cdi.specs(), reader)
    if commands.which("nvidia-ctk"):
        if host.loaded and (nodes := cdi.missing_links()):
            yield finding("dev_char_links_missing", f"/dev/char has no link to {some(nodes)}.")
        yield from stack_checks.toolkit(managers.for_system(host.system).installed())


def _describe(gpu: Reading) -> Gpu:
    name, uuid, serial, mig_mode = map(gpu.text, ("product_name", "uuid", "serial", "mig_mode/current_mig"))
    memory, part_number = gpu.number("fb_memory_usage/total"), gpu.text("board_part_number", "gpu_part_number")
    return Gpu(
        gpu.address, name, uuid, serial, memory, mig_mode, part_number, gpu.text("vbios_version"), counters.of(gpu)
    )
