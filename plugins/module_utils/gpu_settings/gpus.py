"""What each GPU is set to, and what it can be set to."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Refusal, quote
from ..health import smi, smi_xml
from ..health.smi_xml import Reading
from . import rules
from .kept import Rules
from .rules import CLOCKS, COMPUTE, ECC, MIG, NO_MIG, OFF, ON, PERSISTENCE, POWER, UNLOCKED

LOCKS = Path("/run/baremetal-gpu-clocks.json")
"""nvidia-smi cannot say whether clocks are locked, so what was locked in this boot is noted here."""
NO_INSTANCES, SUBDIVIDED = "without instances", " with other compute instances"
BEFORE_VOLTA = ("Kepler", "Maxwell", "Pascal")
CLOCK_SLACK = 30
"""In MHz. The driver takes the nearest clock that the GPU has."""
STATES = {"Enabled": ON, "Disabled": OFF}
LISTED_INSTANCE = re.compile(r"^\| +\d+ +MIG (\S+) ", re.MULTILINE)
LISTED_PROFILE = re.compile(r"^\| +\d+ +MIG (\S+) +\d+ +\d+/(\d+) ", re.MULTILINE)


@dataclass(frozen=True)
class Gpu:
    address: str
    uuid: str
    name: str
    values: dict[str, str]
    """Each setting that it has."""
    pending: dict[str, str] = field(default_factory=dict)
    """The ECC and MIG modes that its next reset brings, where they are not the present ones."""
    watts: tuple[float, float] = (0, 0)
    default_watts: str = ""
    megahertz: tuple[float, float] = (0, 0)
    memory_mib: int = 0
    profiles: dict[str, int] = field(default_factory=dict)
    """How many instances of each MIG profile fit. Some drivers say so only in MIG mode."""
    in_use: bool = False

    def declared(self, given: Rules, setting: str) -> str:
        return rules.select(given, setting, self.name, self.address, self.uuid)

    def __str__(self) -> str:
        return f"GPU {self.address} ({self.name})"


def read(given: Rules, timeout: float = smi.DEFAULT_TIMEOUT) -> list[Gpu]:
    """MIG takes further calls, so it is looked into only if `given` has it."""
    if stuck := smi.unkillable():
        raise Refusal("nvidia_smi_hung", f"An earlier nvidia-smi (pid {stuck}) is still stuck in the kernel.")
    result = ask(["-q", "-x"], timeout)
    if not (report := smi_xml.parse(result.stdout)):
        raise Refusal("nvidia_smi_failed", f"`nvidia-smi -q -x` {result.ending}: {quote(result.output[-300:])}.")
    return of_readings(report.gpus, given, timeout)


def of_readings(readings: list[Reading], given: Rules, timeout: float = smi.DEFAULT_TIMEOUT) -> list[Gpu]:
    noted, found = locks(), []
    for reading in (each for each in readings if not each.lost):
        gpu = of_reading(reading, noted)
        found.append(_with_instances(gpu, reading, timeout) if MIG in given and MIG in gpu.values else gpu)
    return found


def of_reading(reading: Reading, noted: Mapping[str, str]) -> Gpu:
    def power(*names: str) -> float:
        paths = (f"{section}/{name}" for name in names for section in ("gpu_power_readings", "power_readings"))
        return _number(reading.text(*paths))

    uuid = reading.text("uuid") or ""
    clocks = [each for found in reading.element.iter("supported_graphics_clock") if (each := _number(found.text))]
    highest = max(clocks, default=_number(reading.text("max_clocks/graphics_clock")))
    # `current_power_limit` is what is enforced, which a BMC can hold below what was asked for.
    limit, watts = power("requested_power_limit", "power_limit"), (power("min_power_limit"), power("max_power_limit"))
    ecc, next_ecc, mig, next_mig, persistence = (
        STATES.get(reading.text(path) or "", "")
        for path in (
            "ecc_mode/current_ecc",
            "ecc_mode/pending_ecc",
            "mig_mode/current_mig",
            "mig_mode/pending_mig",
            "persistence_mode",
        )
    )
    can_lock = highest and reading.text("product_architecture") not in BEFORE_VOLTA
    values = {
        PERSISTENCE: persistence,
        COMPUTE: (reading.text("compute_mode") or "").lower(),
        ECC: ecc,
        MIG: {ON: NO_INSTANCES, OFF: NO_MIG}.get(mig, ""),
        POWER: f"{limit:g}" if limit and all(watts) else "",
        CLOCKS: _lock(noted.get(uuid), _number(reading.text("clocks/graphics_clock"))) if can_lock else "",
    }
    return Gpu(
        reading.address or "",
        uuid,
        reading.text("product_name") or "",
        {name: value for name, value in values.items() if value},
        {
            name: then
            for name, now, then in ((ECC, ecc, next_ecc), (MIG, mig, next_mig))
            if now and then not in ("", now)
        },
        watts,
        f"{default:g}" if (default := power("default_power_limit")) else "",
        (min(clocks, default=0), highest),
        reading.number("fb_memory_usage/total") or 0,
        in_use=reading.element.find("processes/process_info") is not None,
    )


def ask(arguments: list[str], timeout: float) -> commands.Result:
    result = commands.run(["nvidia-smi", *arguments], timeout)
    if result.status is None:
        raise Refusal("nvidia_smi_hung", f"`nvidia-smi {' '.join(arguments)}` gave no answer in {timeout:g} s.")
    return result


def locks() -> dict[str, str]:
    return dict(json.loads(files.read(LOCKS) or "{}"))


def note_lock(uuid: str, clocks: str) -> None:
    noted = {gpu: value for gpu, value in (locks() | {uuid: clocks}).items() if value != UNLOCKED}
    files.replace(LOCKS, json.dumps(noted) if noted else None)


def _lock(noted: str | None, clock: float) -> str:
    """Heat and power push a locked clock down, so only a clock above the lock shows that the lock is gone."""
    return noted if noted and clock <= int(noted.partition("-")[2]) + CLOCK_SLACK else UNLOCKED


def _with_instances(gpu: Gpu, reading: Reading, timeout: float) -> Gpu:
    offered = LISTED_PROFILE.findall(ask(["mig", "-i", gpu.address, "-lgip"], timeout).stdout)
    gpu = replace(gpu, profiles={name: int(total) for name, total in offered})
    if gpu.values[MIG] == NO_MIG:
        return gpu
    names = LISTED_INSTANCE.findall(ask(["mig", "-i", gpu.address, "-lgi"], timeout).stdout)
    layout = rules.layout_of(names) + ("" if reading.mig_instances == len(names) else SUBDIVIDED)
    return replace(gpu, values=gpu.values | {MIG: layout}) if names else gpu


def _number(text: str | None) -> float:
    found = re.match(r"\s*([0-9]{1,9}(\.[0-9]+)?)", text or "")
    return float(found[1]) if found else 0
