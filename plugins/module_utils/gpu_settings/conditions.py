"""The settings under which the CUDA probe finds each GPU."""

from __future__ import annotations

from contextlib import suppress

from ..basics.findings import Refusal
from ..basics.record import Record
from . import gpus, kept, rules
from .gpus import Gpu
from .kept import Rules
from .rules import CLOCKS, ECC, POWER, UNLOCKED


def read() -> dict[str, str]:
    """Word those that bear on speed, by PCI address. Where nvidia-smi fails, the probe names the cause."""
    with suppress(Refusal):
        active = (kept.recorded(Record()) or kept.Kept()).active
        return {gpu.address: of(gpu, active) for gpu in gpus.read({})}
    return {}


def of(gpu: Gpu, active: Rules) -> str:
    """A GPU at its defaults has none, like the figures from before settings were noted."""
    # No GPU tells its default for ECC, so that counts only where it is declared.
    usual = {POWER: gpu.default_watts, CLOCKS: UNLOCKED, ECC: "" if gpu.declared(active, ECC) else gpu.values.get(ECC)}
    unusual = [name for name, value in usual.items() if gpu.values.get(name, value) != value]
    return ", ".join(rules.worded(name, gpu.values[name]) for name in unusual)
