"""The maintenance state machine. One step goes as far as it can without waiting.

Each phase is stored after its work is done, and its work may be repeated, so a killed run can be run again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.host.observation import Observation
from ...module_utils.host.system import is_boot_id
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import FIRST_INSTALL, Operation

# These say nothing about the driver, so they pause an operation and never trigger a rollback.
INTERRUPTIONS = ("host_unreachable", "host_locked", "cluster_unreachable", "connection_failed")
SLOW_TO_CLEAR = ("fabric_not_ready",)


class Host(Protocol):
    booting: bool

    def objections(self, seen: Observation) -> list[str]: ...

    def store(self, operation: Operation) -> None:
        """Store the operation, unless it is stored already."""

    def change(self, operation: Operation) -> None:
        """Install the staged driver or, after a failure, the previous one; then store the operation."""

    def reboot(self, operation: Operation) -> None:
        """Prove the next boot, start it and store the operation, under one lock on the host."""

    def faults(self) -> list[Finding]: ...


class Scheduler(Protocol):
    """Whatever gives the host its jobs."""

    def jobs(self, seen: Observation) -> list[str]: ...

    def close(self, seen: Observation, operation: Operation) -> None: ...

    def reopen(self, seen: Observation, operation: Operation) -> None: ...

    def is_back(self, seen: Observation, operation: Operation) -> bool: ...


@dataclass(frozen=True)
class Progress:
    operation: Operation
    waiting_for: str = ""
    """What the next round should look at again; "" if this run can do no more."""
    finding: Finding | None = None


@dataclass
class Step:
    host: Host
    scheduler: Scheduler
    seen: Observation

    def take(self, operation: Operation) -> Progress:
        progress = Progress(operation)
        while progress.operation.phase != phases.RETURNED and not progress.waiting_for and not progress.finding:
            progress = self._handler(progress.operation)(progress.operation)
            self.host.store(progress.operation)
        return progress

    def obstacles(self) -> str:
        """Say why the host must not be rebooted now, or return "" if it may be."""
        reasons = self.host.objections(self.seen) + self.scheduler.jobs(self.seen)
        return f"The host cannot be rebooted now: {'; '.join(reasons)}." if reasons else ""

    def _handler(self, operation: Operation) -> Callable[[Operation], Progress]:
        if is_boot_id(self.seen.system.boot_id) and self.seen.system.boot_id != operation.boot_id:
            # Whoever rebooted the host, that reboot counts if the driver was in place for it.
            in_place = operation.purpose == FIRST_INSTALL or operation.phase not in phases.BEFORE_THE_CHANGE
            return self._validate if in_place else self._rebase
        return {
            phases.REQUESTED: self._wait,
            phases.WAITING: self._wait,
            phases.SLOT_TAKEN: self._cordon,
            phases.CORDONED: self._empty,
            phases.EMPTIED: self._change,
            phases.CHANGED: self._reboot,
            phases.REBOOTING: self._reboot,
            phases.PARKED: lambda parked: self._park(parked, parked.parked_because),
        }[operation.phase]

    def _rebase(self, operation: Operation) -> Progress:
        return Progress(replace(operation, boot_id=self.seen.system.boot_id))

    def _wait(self, operation: Operation) -> Progress:
        # The play hands out the slot: first installs need none, and a rollout takes one host at a time.
        return self._unless_busy(operation, phases.SLOT_TAKEN)

    def _cordon(self, operation: Operation) -> Progress:
        self.scheduler.close(self.seen, operation)
        return Progress(replace(operation, phase=phases.CORDONED))

    def _empty(self, operation: Operation) -> Progress:
        return self._unless_busy(operation, phases.EMPTIED)

    def _change(self, operation: Operation) -> Progress:
        if operation.purpose == FIRST_INSTALL:  # Its packages went in beforehand, where they could hurt nothing.
            return Progress(replace(operation, phase=phases.CHANGED))
        return self._disrupt(operation, phases.CHANGED, self.host.change)

    def _reboot(self, operation: Operation) -> Progress:
        progress = self._disrupt(operation, phases.REBOOTING, self.host.reboot)
        return progress if progress.finding else replace(progress, waiting_for="the host to reboot")

    def _disrupt(self, operation: Operation, next_phase: str, action: Callable[[Operation], None]) -> Progress:
        # After a killed run, someone may have reopened the node, so its state is established again.
        self.scheduler.close(self.seen, operation)
        progress = self._unless_busy(operation, next_phase)
        try:
            if not progress.finding:
                action(progress.operation)
        except Refusal as refusal:
            cause = refusal.finding
            if cause.code in INTERRUPTIONS:
                raise
            return (
                self._back_off(operation, cause.evidence)
                if cause.code == "reboot_refused"
                else self._give_up(operation, cause)
            )
        return progress

    def _give_up(self, operation: Operation, cause: Finding) -> Progress:
        """The host refused to go on. It returns only if it is as it was before."""
        untouched = operation.purpose == FIRST_INSTALL or (
            operation.phase == phases.EMPTIED and not operation.failure and not self._new_faults(operation)
        )
        if not untouched:
            return self._park(operation, f"{operation.failure} {cause.code}: {cause.evidence}".strip())
        self.scheduler.reopen(self.seen, operation)
        return Progress(replace(operation, phase=phases.RETURNED), finding=cause)

    def _validate(self, operation: Operation) -> Progress:
        validating = replace(operation, phase=phases.VALIDATING) if operation.phase != phases.PARKED else operation
        if self.host.booting:
            return Progress(validating, "the host to finish booting")
        faults = self._new_faults(operation)
        if faults and faults[0].code in SLOW_TO_CLEAR:
            return Progress(validating, f"the fabric: {faults[0].evidence}")
        if fault := (f"{faults[0].code}: {faults[0].evidence}" if faults else self._wrong_module(operation)):
            can_go_back = operation.purpose != FIRST_INSTALL and operation.changes_driver and not operation.failure
            if not can_go_back or operation.phase == phases.PARKED:
                return self._park(operation, fault)
            # One more change and one more reboot, in the same window.
            return Progress(replace(operation, phase=phases.EMPTIED, boot_id=self.seen.system.boot_id, failure=fault))
        if not self.scheduler.is_back(self.seen, operation):
            return Progress(validating, "the node to be Ready and to offer its GPUs")
        self.scheduler.reopen(self.seen, operation)
        evidence = f"With driver {operation.driver}: {operation.failure}"
        verdict = finding("driver_restored", evidence) if operation.failure else None
        return Progress(replace(operation, phase=phases.RETURNED), finding=verdict)

    def _new_faults(self, operation: Operation) -> list[Finding]:
        # A first install is judged by the health gate, once the toolkit is in place too.
        faults = [] if operation.purpose == FIRST_INSTALL else self.host.faults()
        return [each for each in faults if each.code not in operation.known_faults]

    def _wrong_module(self, operation: Operation) -> str:
        loaded = self.seen.loaded
        if not loaded:
            owners = sorted({gpu.driver or "no driver" for gpu in self.seen.own_gpus})
            return f"After the reboot the nvidia module is not loaded; the GPUs are bound to {', '.join(owners)}."
        if operation.driver and not operation.failure and loaded.version != versions.upstream(operation.driver):
            return f"After the reboot module {loaded.version} is loaded."
        return ""

    def _park(self, operation: Operation, reason: str) -> Progress:
        parked = replace(operation, phase=phases.PARKED, parked_because=reason)
        return Progress(parked, finding=finding("node_parked", reason))

    def _unless_busy(self, operation: Operation, next_phase: str) -> Progress:
        if evidence := self.obstacles():
            return self._back_off(operation, evidence)
        return Progress(replace(operation, phase=next_phase))

    def _back_off(self, operation: Operation, evidence: str) -> Progress:
        if operation.purpose == FIRST_INSTALL:
            self.scheduler.reopen(self.seen, operation)
            return Progress(replace(operation, phase=phases.WAITING), finding=finding("reboot_required", evidence))
        if (
            operation.failure
            or operation.phase not in phases.BEFORE_THE_CHANGE
            or (operation.phase == phases.EMPTIED and self._new_faults(operation))
        ):
            # Its packages and its module no longer match, so the node stays closed.
            return Progress(operation, finding=finding("in_maintenance", evidence))
        self.scheduler.reopen(self.seen, operation)
        return Progress(replace(operation, phase=phases.RETURNED), finding=finding("host_busy", evidence))
