"""What the state machine needs of a host and of its schedulers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from ...module_utils.basics.findings import Finding
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import Operation
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.maintenance.reboot import Permission
from ...module_utils.repair.history import Attempt
from ...module_utils.verify.model import Request, Verdict
from ..operator.service import Awaited

# These say nothing about the driver, so they pause an operation and never trigger a rollback.
INTERRUPTIONS = (
    "host_unreachable host_locked connection_failed cluster_unreachable slurm_unreachable node_not_found"
).split()


class Host(Protocol):
    """Each call that changes anything is refused unless the stored operation is still the one in `host_status`."""

    seen: Observation
    host_status: HostStatus
    verdict: Verdict | None
    """That of the probe's run, if it had ended at the latest answer."""

    def store(self, operation: Operation | None) -> None: ...

    def prepare(self, operation: Operation) -> None:
        """Refuse whatever can be known to fail before the node is cordoned."""

    def check_next_boot(self) -> None: ...

    def change(self, operation: Operation, permission: Permission) -> None:
        """Store the operation, and start installing the staged packages or, after a failure, the previous ones."""

    def reboot(self, operation: Operation, permission: Permission) -> None:
        """Run the boot check, start the reboot and store the operation, under one lock on the host."""

    def probe(self, operation: Operation, request: Request, returning: Operation | None) -> None:
        """Store the operation and start the probe. If a quick run ends without a failure, store `returning`."""

    def quarantine(self, case: Quarantine, operation: Operation) -> None:
        """Store both at once."""

    def save_evidence(self, incident: str, findings: list[Finding]) -> bool:
        """Start saving, once for each incident, and tell whether that has ended or been given up."""

    def repair(self, operation: Operation, attempt: Attempt, permission: Permission) -> None:
        """Store both, and start a service restart or a GPU reset. `host_status.repair_work` tells how it ends.

        Repeated for the same attempt, it starts nothing, but ends what was cut short and restores the services.
        """

    def note_attempt(self, attempt: Attempt, operation: Operation | None = None) -> None:
        """Add an attempt to the GPUs' history, or give it its outcome. Then store the operation, if there is one."""

    def accept_kernel(self, operation: Operation) -> None: ...

    def reject_kernel(self, operation: Operation) -> None:
        """Make sure that every later boot runs the old kernel."""

    def terminate(self, permission: Permission) -> None: ...

    def findings(self) -> list[Finding]: ...


@dataclass(frozen=True)
class Occupancy:
    jobs: list[str] = field(default_factory=list)
    evictable: list[str] = field(default_factory=list)
    excused_pods: list[str] = field(default_factory=list)
    pod_jobs: list[str] = field(default_factory=list)
    """Those of `jobs` that are pods."""
    has_host_jobs: bool = False
    owners: dict[str, str] = field(default_factory=dict)
    """The pods that would be told to leave, as `Operation.evicted` holds them."""


class Scheduler(Protocol):
    """Whatever gives the host its jobs."""

    name: str

    def vetoes(self, operation: Operation) -> list[str]: ...

    def occupancy(self, operation: Operation) -> Occupancy: ...

    def note_service(self, operation: Operation) -> Operation:
        """Add what the node offers now, and so must offer again."""

    def cordon(self, operation: Operation) -> None: ...

    def is_cordoned(self) -> bool: ...

    def evict(self, dry_run: bool) -> list[str]:
        """Ask what was evictable at the latest poll to leave, and return the refusals."""

    def terminate(self, grace: int) -> None:
        """Tell all that the latest poll found to end."""

    def revive(self) -> None:
        """Undo what keeps a node that was sick from offering its GPUs."""

    def pause_dcgm(self) -> bool:
        """Take its own DCGM engines off the node, and tell whether they are gone."""

    def restore_dcgm(self) -> None: ...

    def quarantine(self, case: Quarantine) -> None:
        """Show the cause where the scheduler's users look for it. `uncordon` takes that back."""

    def free_gpus(self, operation: Operation) -> list[str]:
        """Take what it runs on every node off the GPUs, and name what is still there."""

    def restore_gpus(self) -> None: ...

    def before_reboot(self, operation: Operation) -> None: ...

    def awaited(self, operation: Operation) -> Awaited:
        """Say what the node still lacks after its reboot."""

    def uncordon(self, operation: Operation) -> None: ...

    def announce(self, before: Operation | None, after: Operation | None) -> None: ...

    def conclude(self, operation: Operation) -> None:
        """Clear the requests that the operation has served."""
