"""The health check of a host that keeps settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..basics import systemd
from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, finding, quote
from ..health.smi_xml import Reading
from ..host.boot_order import GPU_SETTINGS
from . import gpus, planning, rules
from .gpus import Gpu
from .kept import Rules


def findings(active: Rules, readings: list[Reading], timeout: float) -> Iterator[Finding]:
    if not systemd.starts_at_boot(GPU_SETTINGS):
        yield finding("gpu_setting_drift", f"{GPU_SETTINGS} is not enabled, so the next boot loses the settings.")
    found = list(compare(active, gpus.of_readings(readings, active, timeout)))
    if found and systemd.show(GPU_SETTINGS, "ActiveState")["ActiveState"] == "failed":
        evidence = f"{GPU_SETTINGS} has failed. Its last words: {quote(systemd.log(GPU_SETTINGS)[-1])}."
        yield finding("gpu_setting_failed", evidence, severity=WARNING)
    yield from found


def compare(active: Rules, present: Sequence[Gpu]) -> Iterator[Finding]:
    """All are warnings: such a GPU works, and its node must not be drained for it."""
    for each in planning.problems(active, present):
        yield finding(each.code, each.evidence, gpu=each.gpu, severity=WARNING)
    for step in planning.steps(active, present):
        has, pending = rules.worded(step.setting, step.before), step.gpu.pending.get(step.setting)
        evidence = f"It has {has}" + (f", and {pending} is pending" if pending else "")
        evidence += f"; the host keeps {rules.worded(step.setting, step.value)}."
        yield finding(
            "gpu_setting_pending" if step.awaits_reset else "gpu_setting_drift", evidence, gpu=step.gpu.address
        )


def without_persistence(active: Rules, readings: Sequence[Reading]) -> list[Reading]:
    """Return the GPUs whose persistence is off on purpose."""
    return [each for each in readings if gpus.of_reading(each, {}).declared(active, rules.PERSISTENCE) == rules.OFF]
