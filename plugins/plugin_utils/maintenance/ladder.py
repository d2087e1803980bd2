"""Which findings put a node in quarantine, and which rung of the repair ladder comes next. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.basics.codes.entry import INSPECTION
from ...module_utils.basics.findings import Finding, some
from ...module_utils.health import waivers
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import FIRST_INSTALL
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.repair.history import POWER_CYCLE, REBOOT, REPLACE, RESET, RESTART, RUNGS, GpuHistory
from ...module_utils.repair.state import RESTARTABLE

CAP_DAYS = 30
FROM_RESET, FROM_REBOOT = (RESET, REBOOT, POWER_CYCLE, REPLACE), (REBOOT, POWER_CYCLE, REPLACE)
# After NVIDIA's Xid catalogue and its guide to GPU memory errors. Any other finding is for a person to mend.
LADDERS: dict[str, Sequence[str]] = {
    **dict.fromkeys(RESTARTABLE, (RESTART,)),
    **dict.fromkeys(("xid", "ecc_uncorrectable", "memory_repair_pending", "gpu_reset_required"), FROM_RESET),
    **dict.fromkeys(("cuda_wrong_answer", "cuda_memory_wrong", "cuda_copy_wrong", "cuda_fault"), FROM_RESET),
    "cuda_nvlink_error": FROM_RESET,
    # The driver cannot reset a GPU that it cannot reach.
    **dict.fromkeys(("gpu_missing", "gpu_not_started", "pcie_error", "sxid"), FROM_REBOOT),
    **dict.fromkeys(("nvidia_smi_hung", "cuda_hung"), FROM_REBOOT),
    # If these outlast a reboot, no GPU is known to be at fault.
    **dict.fromkeys(("version_mismatch", "cuda_start_failed"), (REBOOT,)),
    **dict.fromkeys(("nvlink_degraded", "nvlink_errors", "nvlink_setup_failed"), (REBOOT,)),
    **dict.fromkeys(("memory_repair_failed", "inforom_corrupt"), (REPLACE,)),
}
NO_VERDICT = ("nvidia_smi_garbled",)
"""These fail a health check because it could not run."""
NAMES = {RESTART: "service restart", RESET: "GPU reset", REBOOT: "reboot", POWER_CYCLE: "power cycle"}


def causes(findings: Sequence[Finding], status: HostStatus, accepted: Sequence[waivers.Waiver]) -> list[Finding]:
    """Return what speaks against a node: its health, and a test that it has failed and is not about to repeat."""
    operation, verdict = status.operation, status.queue.verdict
    if operation and verdict and operation.condemned and not operation.returns_once_fit:
        findings = [*findings, *waivers.apply(verdict.findings, accepted)]
    return [each for each in findings if each.fatal and each.code not in NO_VERDICT]


def calls_for_quarantine(found: Sequence[Finding], status: HostStatus) -> bool:
    operation = status.operation
    if status.queue.quarantine or status.queue.parked or not found:
        return False
    if not status.driver.active and any(each.code == "nvidia_smi_missing" for each in found):
        return False  # It has yet to be set up.
    if operation and (operation.is_in_maintenance or operation.purpose == FIRST_INSTALL):
        return False  # Its validation will judge it.
    if operation and operation.parked_because:  # It is out already, with advice of its own.
        return any(map(rungs_for, found)) and not (status.half_changed or status.half_updated)
    return True


def rungs_for(cause: Finding) -> Sequence[str]:
    rungs = LADDERS.get(cause.code, ())
    named = {each.recovery for each in (cause, *cause.consequences)}
    if INSPECTION in named and rungs != (REPLACE,):
        return ()
    return [each for each in rungs if each != RESET] if REBOOT in named or not cause.gpu else rungs


def reviewed(case: Quarantine, found: Sequence[Finding], past: GpuHistory, cap: int, no_power: str = "") -> Quarantine:
    """Choose the next rung for what was just found. `no_power` says why the host has no means of a power cycle."""
    if case.needs_replacement:
        return replace(case, is_sick=bool(found))
    blank = replace(case, causes=list(found) or case.causes, is_sick=bool(found), rung="", code="", gpus=[])
    if not found:
        return replace(blank, why_stopped="")
    steps = [(cause, *_next(case, cause, past, cap, no_power)) for cause in found]
    # The highest rung does for the other causes too.
    cause, rung, why = max(steps, key=lambda each: RUNGS.index(each[1]) if each[1] else -1)
    served = [each for each, own, _why in steps if own == rung or (own and rung != REPLACE)]
    gpus = sorted({each.gpu for each in served if each.gpu})
    return replace(blank, rung=rung, code=cause.code, gpus=gpus, why_stopped=why)


def is_replaced(case: Quarantine, past: GpuHistory) -> bool:
    """Tell whether other cards are now in all the slots whose GPUs were to be replaced."""
    noted = [each.id for gpu in case.gpus for each in past.attempts_on(gpu)]
    return case.needs_replacement and bool(case.gpus) and case.replacement.id not in noted


def summary(case: Quarantine) -> str:
    return named(case.causes)


def named(found: Sequence[Finding]) -> str:
    return some(dict.fromkeys(each.code + (f" on GPU {each.gpu}" if each.gpu else "") for each in found), 3)


def step_of(case: Quarantine) -> str:
    """Word the next rung, so that it can follow "to"."""
    gpus = f"GPU {some(case.gpus)}"
    return {
        RESTART: f"restart the service behind {case.code}",
        RESET: f"reset {gpus} for {case.code}",
        REBOOT: f"reboot for {case.code}",
        POWER_CYCLE: f"cycle the power for {case.code}",
        REPLACE: f"park it for the replacement of {gpus if case.gpus else 'the faulty part'}",
    }.get(case.rung, "wait for a person")


def _next(case: Quarantine, cause: Finding, past: GpuHistory, cap: int, no_power: str) -> tuple[str, str]:
    """Return the rung for one cause and, if that repairs nothing, why."""
    rungs = rungs_for(cause)
    if not (repairs := [each for each in rungs if each != REPLACE]):
        return (REPLACE, "No reset cures this.") if rungs else ("", "No restart, reset or reboot cures this.")
    last = REPLACE if REPLACE in rungs else ""
    period = range(case.since - CAP_DAYS * 24 * 3600, case.since)
    earlier = [each for each in past.attempts_on(cause.gpu) if each.rung != REPLACE and each.at in period]
    if len(earlier) >= cap and not case.requested_mode:
        whose = f"GPU {cause.gpu}" if cause.gpu else "The host"
        return last, f"{whose} has had {len(earlier)} repair{'s' * (len(earlier) > 1)} in {CAP_DAYS} days already."
    # A reboot does all that a reset does, but a service may well fail only after it.
    done = max((RUNGS.index(each) for each in case.tried if each in repairs or RESTART not in repairs), default=-1)
    left = [each for each in repairs if RUNGS.index(each) > done]
    if left[:1] == [POWER_CYCLE] and no_power:
        return last, f"A power cycle may still cure it, and was not tried: {no_power}"
    return (left[0], "") if left else (last, "")
