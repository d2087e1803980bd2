"""What nvidia-smi's exit statuses and messages mean."""

from __future__ import annotations

import re

from ..basics.commands import Result
from ..basics.findings import Finding, finding, quote
from ..host import pci
from .smi import Calls

# Status: its finding code and its meaning. 16 to 18 are not in its manual.
STATUSES = {
    2: ("nvidia_smi_failed", "an argument is invalid"),
    3: ("nvidia_smi_failed", "the operation is not supported on this device"),
    4: ("nvidia_smi_failed", "no permission to use the device"),
    6: ("nvidia_smi_failed", "no device was found"),
    8: ("power_cable_loose", "a power cable is not attached"),
    9: ("driver_not_loaded", "the driver is not loaded"),
    10: ("nvidia_smi_failed", "the kernel saw an interrupt problem"),
    12: ("library_missing", "the NVML library is missing"),
    13: ("library_missing", "the NVML library lacks a function"),
    14: ("inforom_corrupt", "an infoROM is corrupt"),
    15: ("gpu_missing", "a GPU has fallen off the bus"),
    16: ("nvidia_smi_failed", "NVML's code for a GPU that needs a reset"),
    17: ("nvidia_smi_failed", "NVML's code for a GPU that the operating system blocks"),
    18: ("version_mismatch", "the module and the library differ in version"),
    255: ("nvidia_smi_failed", "an internal driver error"),
}
NO_GPU_IS_UP = (6, 9)
AFTER_A_CRASH = (
    "Look in the kernel log for a segfault, the OOM killer or NVRM; if it repeats, reinstall the driver's packages."
)
# These name their cause whatever the exit status is.
MESSAGES = {
    "inforom_corrupt": re.compile(r"^\s*WARNING: infoROM is corrupted.*", re.MULTILINE),
    "gpu_missing": re.compile(r"^\s*Unable to determine the device handle for .*", re.MULTILINE),
    "version_mismatch": re.compile(
        r"^Failed to initialize NVML: Driver/library version mismatch(?:\nNVML .*)?", re.MULTILINE
    ),
    "driver_not_loaded": re.compile(r"^NVIDIA-SMI has failed because it couldn't communicate[^.]*", re.MULTILINE),
}


def findings(calls: Calls) -> list[Finding]:
    found: dict[tuple[str, str | None], Finding] = {}
    for command, result in (("nvidia-smi", calls.plain), ("nvidia-smi -q -x", calls.query)):
        for each in _explain(command, result) if result else []:
            found.setdefault((each.code, each.gpu), each)
    for line in calls.checksums.stdout.splitlines() if calls.checksums and calls.checksums.ok else []:
        if line.strip().endswith(", invalid") and (gpu := pci.address_in(line)):
            evidence = "nvidia-smi reports the infoROM's checksum as invalid."
            found.setdefault(("inforom_corrupt", gpu), finding("inforom_corrupt", evidence, gpu=gpu))
    if any(code == "inforom_corrupt" and gpu for code, gpu in found):
        found.pop(("inforom_corrupt", None), None)
    if calls.hang:
        return [finding("nvidia_smi_hung", calls.hang), *found.values()]
    if not calls.plain:
        return [finding("nvidia_smi_missing", "No nvidia-smi is on the search path.")]
    return list(found.values())


def _explain(command: str, result: Result) -> list[Finding]:
    named = [
        finding(code, f"{command} {result.ending}: {quote(line)}.", gpu=pci.address_in(line))
        for code, pattern in MESSAGES.items()
        for line in pattern.findall(result.output)
    ]
    if result.ok:
        return named
    code, meaning = STATUSES.get(result.status or 0, ("nvidia_smi_failed", "an unknown status"))
    if named and (code == "nvidia_smi_failed" or code in {each.code for each in named}):
        return named
    said = [line for line in result.output.splitlines() if line.strip()[:1] not in ("", "|", "+", "<")][-3:]
    quoted = f": {quote(' '.join(said))}." if said else "."
    if (result.status or 0) < 0:
        return [*named, finding(code, f"{command} {result.ending}{quoted}", remedy=AFTER_A_CRASH)]
    return [*named, finding(code, f"{command} {result.ending} ({meaning}){quoted}")]
