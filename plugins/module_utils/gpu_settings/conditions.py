"""The settings under which the CUDA probe finds each GPU."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ..basics.findings import Refusal
from ..basics.record import Record
from . import gpus, kept, rules
from .gpus import Gpu
from .kept import Rules
from .rules import CLOCKS, COMPUTE, ECC, POWER, PROHIBITED, UNLOCKED


@dataclass(frozen=True)
class Conditions:
    settings: str = ""
    """Those that bear on its speed. Figures from before settings were known have none, like a GPU at its defaults."""
    prohibited: bool = False


def read() -> dict[str, Conditions]:
    """By PCI address. Where nvidia-smi fails, the probe names the cause."""
    with suppress(Refusal):
        active = (kept.recorded(Record()) or kept.Kept()).active
        return {gpu.address: of(gpu, active) for gpu in gpus.read({})}
    return {}


def of(gpu: Gpu, active: Rules) -> Conditions:
    # No GPU tells its default for ECC, so that counts only where it is declared.
    usual = {POWER: gpu.default_watts, CLOCKS: UNLOCKED, ECC: "" if gpu.declared(active, ECC) else gpu.values.get(ECC)}
    unusual = (rules.worded(name, gpu.values[name]) for name, value in usual.items() if gpu.values.get(name, value) != value)
    return Conditions(", ".join(unusual), gpu.values.get(COMPUTE) == PROHIBITED)
