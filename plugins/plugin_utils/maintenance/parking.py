"""What to say of a parked node. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.health import waivers
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import Operation

MEND = "Fix the cause; run site.yml, which puts the packages back; then run reconcile.yml."
RETEST = "Fix the cause, then run verify.yml; or reboot.yml, if the cure needs a reboot."
FINISH = "Repair those packages with the host's package manager, then run rollout.yml or reboot.yml."


def note(operation: Operation, status: HostStatus, evidence: str = "") -> Finding:
    remedy = MEND if status.half_changed else FINISH if status.half_updated else RETEST if operation.condemned else ""
    return finding("node_parked", evidence or operation.parked_because, remedy=remedy)


def condemned(status: HostStatus) -> Finding | None:
    """Return `node_parked` while the node is out for failing the probe, of which its health check knows nothing."""
    operation = status.operation
    if operation and operation.condemned and operation.parked_because and not operation.is_in_maintenance:
        return note(operation, status)
    return None


def causes(status: HostStatus, accepted: Sequence[waivers.Waiver]) -> list[Finding]:
    """Return what such a node failed for. A later test that could not run leaves only the stored reason."""
    if not (parked := condemned(status)):
        return []
    found = waivers.apply(status.queue.verdict.findings, accepted) if status.queue.verdict else []
    return [each for each in found if each.fatal] or [parked]
