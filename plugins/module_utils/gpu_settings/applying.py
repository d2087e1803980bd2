"""Setting the GPUs with nvidia-smi, and reading back that they were set.

Its exit status proves nothing: for a setting that a GPU lacks, it warns and exits 0.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..basics import commands, systemd
from ..basics.commands import Result
from ..basics.findings import Finding, finding, quote
from ..health import smi
from ..host.boot_order import CDI_REFRESH
from . import gpus, rules
from .gpus import Gpu
from .planning import Step
from .rules import CLOCKS, COMPUTE, ECC, MIG, NO_MIG, OFF, ON, PERSISTENCE, POWER, UNLOCKED

OPTIONS = {PERSISTENCE: "-pm", COMPUTE: "-c", ECC: "-e", POWER: "-pl"}
LOCKED = "GPU clocks set to"


def take(steps: Sequence[Step], timeout: float = smi.DEFAULT_TIMEOUT) -> list[Finding]:
    """Take every step that the driver allows, and return a finding for each other."""
    if not steps:
        return []
    results = [_take(step, timeout) for step in steps]
    touches_mig = any(step.setting == MIG for step in steps)
    now = {gpu.uuid: gpu for gpu in gpus.read({MIG: {}} if touches_mig else {}, timeout)}
    if touches_mig and systemd.starts_at_boot(CDI_REFRESH):
        # It is ordered after the unit that may be running this, so waiting for it would never end.
        commands.run(["systemctl", "--no-block", "restart", CDI_REFRESH])
    return [
        finding("gpu_setting_failed", f"Could not {step}: {_why(result)}.", gpu=step.gpu.address)
        for step, result in zip(steps, results)
        if not result or not _took(step, result, now.get(step.gpu.uuid))
    ]


def ask_for_mig_mode(step: Step, timeout: float = smi.DEFAULT_TIMEOUT) -> Result:
    """An A100 stores it, and changes at its next reset. Later GPUs change at once, and forget it at a reset."""
    return gpus.ask(["-i", step.gpu.address, "-mig", "0" if step.value == NO_MIG else "1"], timeout)


def _take(step: Step, timeout: float) -> Result | None:
    if step.setting == MIG:
        return _partition(step, timeout)
    if step.setting != CLOCKS:
        value = {ON: "1", OFF: "0"}.get(step.value, step.value.upper())
        return gpus.ask(["-i", step.gpu.address, OPTIONS[step.setting], value], timeout)
    option = ["-rgc"] if step.value == UNLOCKED else ["-lgc", step.value.replace("-", ",")]
    result = gpus.ask(["-i", step.gpu.address, *option], timeout)
    if _took(step, result, step.gpu):
        gpus.note_lock(step.gpu.uuid, step.value)
    return result


def _partition(step: Step, timeout: float) -> Result | None:
    """Return None if the GPU has instances and is in use."""

    def mig(*arguments: str) -> Result:
        return gpus.ask(["mig", "-i", step.gpu.address, *arguments], timeout)

    if step.value == step.before:  # Only the pending mode is wrong.
        return ask_for_mig_mode(step, timeout)
    if rules.profiles_in(step.before):
        if step.gpu.in_use:  # The driver would spare the busy instance, and destroy those beside it.
            return None
        mig("-dci")  # It fails if there are none.
        if not (destroyed := mig("-dgi")).ok:
            return destroyed
    result, names = ask_for_mig_mode(step, timeout), rules.profiles_in(step.value)
    if not (names and result.ok):
        return result
    made = mig("-cgi", ",".join(names), "-C")
    return made if made.ok else Result(made.status, f"{result.output}\n{made.output}", "")


def _why(result: Result | None) -> str:
    return f"nvidia-smi {result.ending}: {quote(result.output)}" if result else "a process uses one of its instances"


def _took(step: Step, result: Result, gpu: Gpu | None) -> bool:
    if step.setting == CLOCKS:
        return result.ok and (step.value == UNLOCKED or LOCKED in result.stdout)
    if not gpu:
        return False
    if step.setting == ECC:
        return gpu.pending.get(ECC, gpu.values.get(ECC)) == step.value
    return gpu.values.get(step.setting) == step.value and step.setting not in gpu.pending
