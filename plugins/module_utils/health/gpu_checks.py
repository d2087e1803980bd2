"""Judging each GPU from nvidia-smi's report. Pure: no host is touched here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..basics.codes.entry import HARDWARE, REBOOT
from ..basics.findings import Finding, finding, some
from ..host.pci import PciGpu
from .smi_xml import Reading

VOLATILE_ERRORS = (
    "double_bit/total",
    "dram_uncorrectable",
    "sram_uncorrectable",
    "sram_uncorrectable_parity",
    "sram_uncorrectable_secded",
)
SLOWDOWNS = [
    f"clocks_{word}_reasons/clocks_{word}_reason_hw_{reason}"
    for word in ("throttle", "event")
    for reason in ("slowdown", "thermal_slowdown", "power_brake_slowdown")
]
# Code: the elements that raise it by saying Yes or Active.
FLAGS = {
    "memory_repair_failed": [
        "remapped_rows/remapped_row_failure",
        "ecc_errors/unrepairable_memory",
        "ecc_errors/aggregate/sram_threshold_exceeded",
    ],
    "memory_repair_pending": [
        "remapped_rows/remapped_row_pending",
        "retired_pages/pending_retirement",
        "retired_pages/pending_blacklist",
        "ecc_errors/channel_repair_pending",
        "ecc_errors/tpc_repair_pending",
    ],
    "gpu_reset_required": ["gpu_reset_status/reset_required", "gpu_reset_status/drain_and_reset_recommended"],
    "hardware_slowdown": SLOWDOWNS,
}
FABRIC_LIMITS = (("summary", "Limited Capacity"), ("bandwidth", "Degraded"), ("route_unhealthy", "True"))
# NVIDIA specifies these cards for an x8 slot as well.
AT_HOME_IN_X8 = ("Tesla T4", "NVIDIA L4", "NVIDIA A2")
# Sound ones are seen at x8 in virtual machines, where the slot cannot be read.
SEEN_AT_X8 = ("NVIDIA A10G", "NVIDIA L40S")
CORRECTED_ERRORS = ("single_bit/total", "dram_correctable", "sram_correctable")
# A sound GPU corrects a few errors. A million since the driver loaded are a failing memory.
MANY_CORRECTED = 1_000_000


def findings(gpu: Reading, slot_width: int | None = None) -> list[Finding]:
    if gpu.lost:
        return [finding("gpu_missing", 'nvidia-smi answers "GPU is lost" for it.', gpu=gpu.address)]
    found = [finding(code, f"nvidia-smi reports {seen}.", gpu=gpu.address) for code, seen in _symptoms(gpu, slot_width)]
    if gpu.text("gpu_recovery_action") == "Reboot":
        found = [replace(each, recovery=REBOOT) if each.code == "gpu_reset_required" else each for each in found]
    return found + list(_fabric(gpu))


def census(
    on_pci: Sequence[PciGpu], listed: Sequence[str | None], known: Sequence[str], expected: int | None
) -> Iterator[Finding]:
    """Compare the GPUs on PCI with those that the driver lists, and with those that the host should have."""
    for gpu in on_pci:
        if listed and not gpu.set_aside and gpu.address not in listed:
            yield finding("gpu_missing", "It is on the PCI bus, but nvidia-smi does not list it.", gpu=gpu.address)
    # Counts decide, since a firmware update can renumber the bus.
    present, wanted = max(len(on_pci), len(listed)), len(known) if expected is None else expected
    if present < wanted:
        gone: Sequence[str | None] = sorted(set(known) - {gpu.address for gpu in on_pci})
        for address in gone if len(gone) == wanted - present else [None]:
            yield finding("gpu_missing", f"The host should have {wanted} GPUs; its PCI bus has {present}.", gpu=address)


def _symptoms(gpu: Reading, slot_width: int | None) -> Iterator[tuple[str, str]]:
    # Aggregate counts are history: their pages were retired long ago.
    if errors := sum(gpu.number(f"ecc_errors/volatile/{name}") or 0 for name in VOLATILE_ERRORS):
        yield "ecc_uncorrectable", f"{errors} uncorrectable ECC errors since the driver loaded"
    if (
        corrected := sum(gpu.number(f"ecc_errors/volatile/{name}") or 0 for name in CORRECTED_ERRORS)
    ) >= MANY_CORRECTED:
        yield "ecc_correctable_storm", f"{corrected:,} corrected ECC errors since the driver loaded"
    for code, paths in FLAGS.items():
        if raised := [path.rpartition("/")[2] for path in paths if gpu.text(path) in ("Yes", "Active")]:
            yield code, some(raised)
    if (action := gpu.text("gpu_recovery_action")) not in (None, "None"):
        yield "gpu_reset_required", f"the recovery action {action!r}"
    elif gpu.says("GPU requires reset"):
        yield "gpu_reset_required", '"GPU requires reset" in place of readings'
    widest, width = (gpu.number(f"pci/pci_gpu_link_info/link_widths/{end}_link_width") for end in ("max", "current"))
    widest = widest and min(widest, slot_width or widest)
    x8_is_enough = gpu.text("product_name") in (*AT_HOME_IN_X8, *(() if slot_width else SEEN_AT_X8))
    if widest and width and width < (min(8, widest) if x8_is_enough else widest):
        yield "pcie_link_narrowed", f"a link of x{width}, where x{widest} is possible"
    mode, pending = gpu.text("mig_mode/current_mig"), gpu.text("mig_mode/pending_mig")
    if mode and pending and mode != pending:
        yield "mig_change_pending", f"MIG {mode!r} now and {pending!r} pending"
    if mode == "Enabled" and not gpu.mig_instances:
        yield "mig_without_instances", "MIG mode with no MIG device"
    if failing := [each.tag for each in gpu.element.iter() if (each.text or "").strip() in ("Unknown Error", "ERR!")]:
        yield "gpu_unreadable", f"errors for {some(failing)}"


def _fabric(gpu: Reading) -> Iterator[Finding]:
    state, status = gpu.text("fabric/state"), gpu.text("fabric/status")
    if gpu.element.findtext("fabric/status", "").strip() == "Unknown Error":  # Here it is the registration's result.
        status = "Unknown Error"
    if state and (state != "Completed" or status not in (None, "Success")):
        yield finding(
            "fabric_not_ready", f"The fabric's state is {state!r}, with status {status or 'N/A'!r}.", gpu=gpu.address
        )
    elif gpu.text("fabric/health/summary") == "Unhealthy":
        remedy = "Have the NVLink switches and their cables inspected."
        yield finding(
            "fabric_not_ready", "The fabric's health is 'Unhealthy'.", gpu=gpu.address, kind=HARDWARE, remedy=remedy
        )
    elif limits := [f"{name} {value!r}" for name, value in FABRIC_LIMITS if gpu.text(f"fabric/health/{name}") == value]:
        yield finding("nvlink_degraded", f"The fabric's health has {some(limits)}.", gpu=gpu.address)
