"""Judging the kernel log's signs of trouble that come with no Xid. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ..basics.codes.entry import REBOOT, WARNING
from ..basics.findings import Finding, finding, quote
from ..host import pci
from .kernel_log import Event, Log, Sign

# Why the driver did not start a GPU, most telling first: the code, the cause in words, and the next step.
START_FAILURES = {
    Sign.OFF_THE_BUS: ("gpu_missing", "", ""),
    Sign.NO_POWER: ("power_cable_loose", "", ""),
    Sign.NO_ADDRESS_WINDOW: (
        "gpu_not_started",
        "It was given no address window for a BAR. ",
        "Switch on Above 4G Decoding in the firmware, or boot with pci=realloc. "
        "A virtual machine needs more MMIO space.",
    ),
    Sign.NO_FIRMWARE: (
        "gpu_not_started",
        "The driver's GSP firmware could not be loaded. ",
        "Reinstall the driver's firmware package, rebuild the initramfs and reboot.",
    ),
    Sign.CONFIDENTIAL_MODE: (
        "gpu_not_started",
        "It is in confidential-computing mode, which this host cannot serve. ",
        "Switch that mode off with NVIDIA's gpu-admin-tools, or pass the GPU to a confidential virtual machine.",
    ),
    Sign.UNSUPPORTED: (
        "gpu_not_started",
        "This driver does not support it. ",
        "Install a driver that lists this GPU. A vGPU needs NVIDIA's vGPU guest driver.",
    ),
    Sign.INIT_FAILED: ("gpu_not_started", "", ""),
}
# These are logged without the GPU's address, before the line that says which GPU failed.
UNADDRESSED = (Sign.CONFIDENTIAL_MODE,)
TRACE_HEADING = re.compile(r"(?:BUG: |WARNING: |general protection fault|Unable to handle kernel|kernel BUG at).*")
SEVERITY = re.compile(r"severity=Uncorrect\w+ \(([\w-]+)\)")
LONG_LOCKUP = 60


def start_failures(log: Log, down: Collection[str], others_work: bool) -> Iterator[Finding]:
    """Say why each of these GPUs is not up. For a GPU that works now, such lines are history."""
    for gpu in down:
        own = {each.sign: each for each in reversed(log.events) if _address(each) == gpu}
        if Sign.INIT_FAILED in own:
            own |= {each.sign: each for each in log.events if each.sign in UNADDRESSED}
        if sign := next((each for each in START_FAILURES if each in own), None):
            code, cause, remedy = START_FAILURES[sign]
            if sign is Sign.INIT_FAILED and others_work:  # Then it is the GPU, and not the driver.
                code = "gpu_missing"
            yield finding(code, f"{cause}The kernel log says {quote(own[sign].line)}.", gpu=gpu, remedy=remedy)


def faults(log: Log, gpus: Collection[str]) -> list[Finding]:
    """Return the gravest finding of each code on each GPU."""
    found = [each for event in log.events if (each := _fault(event, gpus))]
    gravest_last = sorted(found, key=lambda each: (each.fatal, each.kind == REBOOT))
    return list({(each.code, each.gpu): each for each in gravest_last}.values())


def _fault(event: Event, gpus: Collection[str]) -> Finding | None:
    said, gpu = f"The kernel log says {quote(event.line)}.", _address(event)
    if event.sign in (Sign.IN_THE_DRIVER, Sign.IN_THE_DRIVER_ON_ARM):
        return _trace(event)
    if event.sign in (Sign.AMD_IOMMU_FAULT, Sign.INTEL_IOMMU_FAULT) and gpu in gpus:
        return finding("iommu_fault", said, gpu=gpu)
    if event.sign is Sign.PCIE_ERROR and gpu in gpus:
        # The kernel says the same after an error that spoils only one transaction.
        if SEVERITY.findall(event.before)[-1:] == ["Fatal"]:
            return finding("pcie_error", f"The error was fatal to the link. {said}", gpu=gpu)
        return finding("pcie_error", said, gpu=gpu, severity=WARNING, remedy="Reseat the card if that repeats.")
    return None


def _trace(event: Event) -> Finding | None:
    headings = TRACE_HEADING.findall(event.before.rpartition("</TASK>")[2])
    if not headings or headings[-1].startswith("WARNING"):
        return None
    evidence = f"The kernel log says {quote(headings[-1])}, at {quote(event.line)}."
    seconds = re.search(r"soft lockup.* stuck for (\d{1,9})s", headings[-1])
    # A short lockup passes, and an oops ends only one process: neither is worth a reboot that nobody asked for.
    if seconds and int(seconds[1]) >= LONG_LOCKUP:
        return finding("driver_kernel_fault", evidence, kind=REBOOT, remedy="Drain the host and reboot it.")
    return finding("driver_kernel_fault", evidence)


def _address(event: Event) -> str | None:
    if short := re.search(r"Request device \[(\w\w:\w\w\.\d)\]", event.line):
        return f"0000:{short[1]}"
    if event.sign in (Sign.OFF_THE_BUS, Sign.UNSUPPORTED):  # The address is on the first line of these messages.
        return pci.address_in(event.before.rpartition("The NVIDIA GPU")[2])
    return pci.address_in(event.line)
