"""One node as the state machine works on it: its host, its schedulers and the user's rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils.maintenance import reboot
from ...module_utils.maintenance.operation import FIRST_INSTALL, IMMEDIATE, Operation
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.maintenance.reboot import Permission
from ..operator.service import Awaited
from .policy import Policy
from .ports import Host, Occupancy, Scheduler


@dataclass
class NodeHandle:
    host: Host
    schedulers: Sequence[Scheduler]
    policy: Policy
    controller_boot_id: str
    alone: bool = False
    """Whether it is its cluster's only node."""
    _excused: list[str] = field(default_factory=list)

    def permission(self, operation: Operation) -> Permission:
        return Permission(
            self.controller_boot_id,
            [each.name for each in self.schedulers],
            self._excused,
            control_plane=self.policy.control_plane and operation.purpose != FIRST_INSTALL,
            ends_jobs=operation.mode == IMMEDIATE,
            excused=self.policy.excused,
        )

    def is_controller(self) -> bool:
        return reboot.is_controller(self.host.seen, Permission(self.controller_boot_id))

    def vetoes(self, operation: Operation) -> list[str]:
        own = ["it is the machine that runs Ansible"] if self.is_controller() else []
        return [
            *(own if operation.purpose == FIRST_INSTALL else []),
            *reboot.vetoes(self.host.seen, self.permission(operation)),
            *(reason for each in self.schedulers for reason in each.vetoes(operation)),
        ]

    def occupancy(self, operation: Operation) -> Occupancy:
        """Poll the schedulers. In immediate mode only what was signalled is worth waiting for."""
        found = [each.occupancy(operation) for each in self.schedulers]
        self._excused = [uid for each in found for uid in each.excused_pods]
        of_host = reboot.gpu_jobs if operation.mode == IMMEDIATE else reboot.jobs
        own = of_host(self.host.seen, self.permission(operation))
        pod_jobs = [pod for each in found for pod in each.pod_jobs]
        loose = [each for each in own if each not in self.host.seen.workload.gpu_job_pods]
        # A pod's processes say nothing new, unless no pod speaks for them.
        jobs = [job for each in found for job in each.jobs] + (loose if pod_jobs else own)
        evictable = [pod for each in found for pod in each.evictable]
        if operation.purpose == FIRST_INSTALL:  # site.yml evicts nothing.
            return Occupancy(jobs + evictable)
        return Occupancy(
            jobs,
            evictable,
            pod_jobs=pod_jobs,
            has_host_jobs=bool(loose),
            owners={pod: owner for each in found for pod, owner in each.owners.items()},
        )

    def note_service(self, operation: Operation) -> Operation:
        for each in self.schedulers:
            operation = each.note_service(operation)
        return operation

    def cordon(self, operation: Operation) -> None:
        for each in self.schedulers:
            each.cordon(operation)

    def quarantine(self, operation: Operation, case: Quarantine) -> None:
        for each in self.schedulers:
            each.quarantine(case)
        if not self.alone:  # Nothing could run anywhere.
            self.cordon(operation)
        self.restore_gpus(operation)

    def restore_gpus(self, operation: Operation) -> None:
        """Bring back what a reset has taken off the GPUs, however that ended."""
        for each in self.schedulers if operation.quarantined else ():
            each.restore_gpus()

    def evict(self, dry_run: bool = False) -> list[str]:
        return [refusal for each in self.schedulers for refusal in each.evict(dry_run)]

    def terminate(self, operation: Operation) -> None:
        for each in self.schedulers:
            each.terminate(self.policy.termination_timeout)
        if reboot.to_signal(self.host.seen, permission := self.permission(operation)):
            self.host.terminate(permission)

    def reboot(self, operation: Operation, permission: Permission) -> None:
        for each in self.schedulers:
            each.before_reboot(operation)
        self.host.reboot(operation, permission)

    def awaited(self, operation: Operation) -> Awaited | None:
        return next((found for each in self.schedulers if (found := each.awaited(operation)).what), None)

    def uncordon(self, operation: Operation) -> None:
        for each in self.schedulers:
            each.uncordon(operation)

    def store(self, operation: Operation | None) -> None:
        if operation != self.host.host_status.operation:
            self.host.store(operation)

    def announce(self, before: Operation | None, after: Operation | None) -> None:
        for each in self.schedulers:
            each.announce(before, after)
