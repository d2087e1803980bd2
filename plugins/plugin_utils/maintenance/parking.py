"""What to say of a parked node. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.basics.findings import Finding, finding, some
from ...module_utils.health import waivers
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import Operation
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.verify.model import PASSED
from . import gate, ladder

CODES = ("node_parked", "node_quarantined", "gpu_needs_replacement")
MEND = "Fix the cause; run site.yml, which puts the packages back; then run reconcile.yml."
RETEST = "Fix the cause, then run verify.yml; or reboot.yml, if the cure needs a reboot."
FINISH = "Repair those packages with the host's package manager, then run rollout.yml or reboot.yml."
CLIMB = "Let reconcile.yml go on, with gpu_maintenance_repair; or run control.yml with baremetal_gpu_action=repair."


def note(operation: Operation, status: HostStatus, evidence: str = "") -> Finding:
    if (case := status.queue.quarantine) and (case.is_sick or case.needs_replacement):
        return quarantined(case)
    remedy = MEND if status.half_changed else FINISH if status.half_updated else RETEST if operation.condemned else ""
    return finding("node_parked", evidence or operation.parked_because, remedy=remedy)


def quarantined(case: Quarantine) -> Finding:
    if case.needs_replacement:
        return finding("gpu_needs_replacement", account(case), gpu=case.gpus[0] if len(case.gpus) == 1 else None)
    own = f"{case.causes[0].remedy.rstrip('.')}; reconcile.yml then returns the node." if case.is_sick else ""
    return finding("node_quarantined", account(case), remedy=CLIMB if case.can_climb else own)


def account(case: Quarantine) -> str:
    parts = [
        *map(gate.describe, case.causes[:3]),
        "" if case.is_sick else "No fault shows now.",
        f"Tried: {some(ladder.NAMES[each] for each in case.tried)}." if case.tried else "",
        f"The next step is to {ladder.step_of(case)}." if case.can_climb else case.why_stopped,
        case.still_open,
    ]
    return " ".join(filter(None, parts))


def lifted(operation: Operation) -> Finding:
    attempt, has_passed = operation.attempt, operation.verdict and operation.verdict.status == PASSED
    cure = "Its fault has gone, or the faulty card has, and it"
    if attempt:
        gpus = f" on GPU {some(attempt.gpus)}" if attempt.gpus else ""
        cure = f"After a {ladder.NAMES[attempt.rung]} for {attempt.code}{gpus}, it"
    checks = "the health check and the CUDA probe" if has_passed else "the health check; its GPUs are unverified"
    return finding("node_repaired", f"{cure} passed {checks}.", remedy="" if has_passed else "Run verify.yml on it.")


def condemned(status: HostStatus) -> Finding | None:
    """Return why the node is out, while that is for a test or for its past, of which its health check knows nothing."""
    operation, case = status.operation, status.queue.quarantine
    if case and case.needs_replacement:
        return quarantined(case)
    if operation and operation.condemned and operation.parked_because and not operation.is_in_maintenance:
        return note(operation, status)
    return None


def causes(status: HostStatus, accepted: Sequence[waivers.Waiver]) -> list[Finding]:
    """Return what such a node failed for. A later test that could not run leaves only the stored reason."""
    if not (parked := condemned(status)):
        return []
    if parked.code == "gpu_needs_replacement":
        return [parked]
    found = waivers.apply(status.queue.verdict.findings, accepted) if status.queue.verdict else []
    return [each for each in found if each.fatal] or [parked]
