"""Judging the kernel log's signs of trouble that come with no Xid. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ..basics.codes.entry import REBOOT, WARNING
from ..basics.findings import Finding, finding, quote
from ..host import pci
from .kernel_log import Event, Log, Sign

MORE_ADDRESSES = (
    "Switch on Above 4G Decoding in the firmware, or boot with pci=realloc. A virtual machine needs more MMIO space."
)
NO_INTERRUPT = (
    "gpu_not_started",
    "It was given no interrupt. ",
    "Take pci=nomsi and noapic off the kernel's command line, and check the firmware's interrupt settings.",
)
NO_FIRMWARE = (
    "gpu_not_started",
    "The driver's GSP firmware could not be loaded. ",
    "Reinstall the driver's firmware package, rebuild the initramfs and reboot.",
)
# Why the driver did not start a GPU, most telling first: the code, the cause in words, and the next step.
START_FAILURES = {
    Sign.OFF_THE_BUS: ("gpu_missing", "", ""),
    Sign.NO_POWER: ("power_cable_loose", "", ""),
    Sign.NO_ADDRESS_WINDOW: ("gpu_not_started", "It was given no address window for a BAR. ", MORE_ADDRESSES),
    Sign.NO_FIRMWARE: NO_FIRMWARE,
    Sign.UNSUPPORTED: (
        "gpu_not_started",
        "This driver does not support it. ",
        "Install a driver, and a flavour of its module, that lists this GPU. A vGPU needs NVIDIA's vGPU guest driver.",
    ),
    Sign.INTERRUPT_REFUSED: NO_INTERRUPT,
    Sign.NO_INTERRUPT: NO_INTERRUPT,
    Sign.BAR_NOT_RESIZED: ("gpu_not_started", "Its BAR could not be resized. ", MORE_ADDRESSES),
    Sign.REGISTERS_TAKEN: (
        "gpu_not_started",
        "Another driver holds the BAR with its registers. ",
        "Find that driver in /proc/iomem, block it and reboot.",
    ),
    Sign.BAD_FIRMWARE: NO_FIRMWARE,
    Sign.CONFIDENTIAL_MODE: (
        "gpu_not_started",
        "It is in confidential-computing mode, which this host cannot serve. ",
        "Switch that mode off with NVIDIA's gpu-admin-tools, or pass the GPU to a confidential virtual machine.",
    ),
    Sign.NOT_CONFIDENTIAL: (
        "gpu_not_started",
        "This machine asks for confidential computing, and the GPU is not in that mode. ",
        "Switch that mode on with NVIDIA's gpu-admin-tools, or use the GPU in an ordinary machine.",
    ),
    Sign.NOT_RESET: ("gpu_not_started", "Its firmware was left running. ", "Power-cycle the host."),
    Sign.INIT_FAILED: ("gpu_not_started", "", ""),
    Sign.PROBE_FAILED: ("gpu_not_started", "", ""),
}
# These say which GPU failed, and not why.
VERDICTS = (Sign.INIT_FAILED, Sign.PROBE_FAILED)
# These are logged without the GPU's address, before such a verdict.
UNADDRESSED = {
    Sign.INIT_FAILED: (Sign.BAD_FIRMWARE, Sign.CONFIDENTIAL_MODE, Sign.NOT_CONFIDENTIAL, Sign.NOT_RESET),
    Sign.PROBE_FAILED: (Sign.NO_INTERRUPT, Sign.BAR_NOT_RESIZED, Sign.REGISTERS_TAKEN),
}
NO_REASON = re.compile(r"Xid|NVRM: loading|RmInitAdapter failed!|rm_init_adapter failed|probe routine")
SEVERITY = re.compile(r"(?:severity=Uncorrect\w+ \(|DPC: .*?ERR_)(Fatal|Non-?Fatal)", re.IGNORECASE)
LASTING_HANG = re.compile(r"blocked for more than|hard LOCKUP")
LONG_LOCKUP = 60


def start_failures(log: Log, down: Collection[str], others_work: bool) -> Iterator[Finding]:
    """Say why each of these GPUs is not up. For a GPU that works now, such lines are history."""
    for gpu in down:
        own = {each.sign: each for each in reversed(log.events) if _address(each) == gpu}
        unaddressed = [sign for verdict in VERDICTS if verdict in own for sign in UNADDRESSED[verdict]]
        own |= {each.sign: each for each in log.events if each.sign in unaddressed}
        if sign := next((each for each in START_FAILURES if each in own), None):
            code, cause, remedy = START_FAILURES[sign]
            if sign in (*VERDICTS, Sign.NOT_RESET) and others_work:  # Then it is the GPU, and not the driver.
                code = "gpu_missing"
            said = " ".join([*(_lead_up(own[sign], gpu) if sign in VERDICTS else ()), own[sign].line])
            yield finding(code, f"{cause}The kernel log says {quote(said)}.", gpu=gpu, remedy=remedy)


def _lead_up(verdict: Event, gpu: str) -> list[str]:
    """Return the first of the driver's lines just before a verdict: they hold a reason that is not known here."""
    lines: list[str] = []
    for line in reversed(verdict.before.split("\n")[:-1]):
        if NO_REASON.search(line) or (line.strip() and "NVRM: " not in line):
            break
        if line.strip() and pci.address_in(line) in (None, gpu):
            lines.append(line[line.index("NVRM: ") :][:160])
    return lines[::-1][:3]


def faults(log: Log, gpus: Collection[str]) -> list[Finding]:
    """Return the gravest finding of each code on each GPU."""
    found = [each for event in log.events if (each := _fault(event, gpus))]
    gravest_last = sorted(found, key=lambda each: (each.fatal, each.kind == REBOOT))
    return list({(each.code, each.gpu): each for each in gravest_last}.values())


def _fault(event: Event, gpus: Collection[str]) -> Finding | None:
    said, gpu = f"The kernel log says {quote(event.line)}.", _address(event)
    if event.sign is Sign.IN_THE_DRIVER:
        return _trace(event)
    if event.sign is Sign.NVLINK_SETUP:  # The driver's own number for a GPU says nothing of its address.
        return finding("nvlink_setup_failed", said)
    if event.sign in (Sign.AMD_IOMMU_FAULT, Sign.INTEL_IOMMU_FAULT) and gpu in gpus:
        return finding("iommu_fault", said, gpu=gpu)
    if event.sign in (Sign.PCIE_ERROR, Sign.FATAL_PCIE_ERROR) and gpu in gpus:
        # The kernel says the same after an error that spoils only one transaction.
        if SEVERITY.findall(f"{event.before}{event.line}")[-1:] in (["Fatal"], ["FATAL"]):
            return finding("pcie_error", f"The error was fatal to the link. {said}", gpu=gpu)
        return finding("pcie_error", said, gpu=gpu, severity=WARNING, remedy="Reseat the card if that repeats.")
    return None


def _trace(event: Event) -> Finding:
    evidence = f"The kernel log says {quote(event.before)}, at {quote(event.line)}."
    seconds = re.search(r"soft lockup.* stuck for (\d{1,9})s", event.before)
    # A short lockup passes, and an oops ends only one process: neither is worth a reboot that nobody asked for.
    if LASTING_HANG.search(event.before) or (seconds and int(seconds[1]) >= LONG_LOCKUP):
        return finding("driver_kernel_fault", evidence, kind=REBOOT, remedy="Drain the host and reboot it.")
    return finding("driver_kernel_fault", evidence)


def _address(event: Event) -> str | None:
    if short := re.search(r"(?:Request device \[|device=)(?:0x)?(\w\w):(?:0x)?(\w\w\.\d)", event.line):
        return f"0000:{short[1]}:{short[2]}"
    if event.sign in (Sign.OFF_THE_BUS, Sign.UNSUPPORTED):  # The address is on the first line of these messages.
        return pci.address_in(re.split(r"The NVIDIA v?GPU", event.before)[-1])
    return pci.address_in(event.line)
