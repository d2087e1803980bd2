"""Predicting the GPU Operator's validator on this host, stage by stage. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..basics.findings import Finding

PASSES, FAILS, NOT_REACHED = "passes", "fails", "not reached"
DRIVER_STAGE = "driver-validation"
# After the driver stage, which only plain nvidia-smi decides: what stops each stage.
STOPPED_BY = {
    "toolkit-validation": {"toolkit_missing", "toolkit_skew", "runtime_handler_missing", "cri_unavailable"},
    "cuda-validation": {"fabric_not_ready", "gpu_reset_required"},
    "plugin-validation": {"gpu_missing", "gpu_not_started", "power_cable_loose", "mig_without_instances"},
}


@dataclass(frozen=True)
class Stage:
    name: str
    outcome: str
    cause: str | None = None
    """The code of the finding that stops it."""


def predict(plain_smi_works: bool, smi_codes: set[str], findings: Sequence[Finding]) -> list[Stage]:
    stages: list[Stage] = []
    for name, stoppers in {DRIVER_STAGE: set() if plain_smi_works else smi_codes, **STOPPED_BY}.items():
        cause = next(
            (root.code for root in findings if stoppers & {each.code for each in (root, *root.consequences)}), None
        )
        reached = all(stage.outcome == PASSES for stage in stages)
        stages.append(
            Stage(name, FAILS, cause) if reached and cause else Stage(name, PASSES if reached else NOT_REACHED)
        )
    return stages
