"""The maintenance state machine. One step goes as far as it can without waiting.

Each phase is stored after its work is done, and its work may be repeated, so a killed run can be run again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.host.observation import Observation
from ...module_utils.host.system import is_boot_id
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import Operation


class Host(Protocol):
    def objections(self, seen: Observation) -> list[str]: ...

    def store(self, operation: Operation) -> None:
        """Store the operation, unless it is stored already."""

    def reboot(self, operation: Operation) -> None:
        """Store the operation and start its reboot, under one lock on the host."""


class Scheduler(Protocol):
    """Whatever gives the host its jobs."""

    def jobs(self, seen: Observation) -> list[str]: ...

    def close(self, seen: Observation, operation: Operation) -> None: ...

    def reopen(self, seen: Observation, operation: Operation) -> None: ...

    def is_back(self, seen: Observation) -> bool: ...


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
        while operation.phase != phases.RETURNED:
            progress = self._handler(operation)(operation)
            if progress.operation != operation:
                self.host.store(progress.operation)
            if progress.waiting_for or progress.finding:
                return progress
            operation = progress.operation
        return Progress(operation)

    def obstacles(self) -> str:
        """Say why the host must not be rebooted now, or return "" if it may be."""
        reasons = self.host.objections(self.seen) + self.scheduler.jobs(self.seen)
        return f"The host cannot be rebooted now: {'; '.join(reasons)}." if reasons else ""

    def _handler(self, operation: Operation) -> Callable[[Operation], Progress]:
        if is_boot_id(self.seen.system.boot_id) and self.seen.system.boot_id != operation.boot_id:
            return self._validate  # Whoever rebooted the host, it is not rebooted again.
        return {
            phases.REQUESTED: self._wait,
            phases.WAITING: self._wait,
            phases.SLOT_TAKEN: self._cordon,
            phases.CORDONED: self._empty,
            phases.EMPTIED: self._change,
            phases.CHANGED: self._reboot,
            phases.REBOOTING: self._reboot,
        }[operation.phase]

    def _wait(self, operation: Operation) -> Progress:
        # A first install needs no slot: the host has served no GPU yet.
        return self._unless_busy(operation, phases.SLOT_TAKEN)

    def _cordon(self, operation: Operation) -> Progress:
        self.scheduler.close(self.seen, operation)
        return Progress(replace(operation, phase=phases.CORDONED))

    def _empty(self, operation: Operation) -> Progress:
        return self._unless_busy(operation, phases.EMPTIED)

    def _change(self, operation: Operation) -> Progress:
        # A first install's packages went in beforehand, where they could hurt nothing.
        return Progress(replace(operation, phase=phases.CHANGED))

    def _reboot(self, operation: Operation) -> Progress:
        # After a killed run, someone may have reopened the node, so its state is established again.
        self.scheduler.close(self.seen, operation)
        progress = self._unless_busy(operation, phases.REBOOTING)
        if progress.finding:
            return progress
        try:
            self.host.reboot(progress.operation)
        except Refusal as refusal:
            if refusal.finding.code != "reboot_refused":
                raise
            return self._back_off(operation, refusal.finding.evidence)
        return replace(progress, waiting_for="the host to reboot")

    def _validate(self, operation: Operation) -> Progress:
        if not self.scheduler.is_back(self.seen):
            return Progress(replace(operation, phase=phases.VALIDATING), "the node to be Ready")
        if not self.seen.loaded:
            owners = sorted({gpu.driver or "no driver" for gpu in self.seen.own_gpus})
            evidence = f"After the reboot the nvidia module is not loaded; the GPUs are bound to {', '.join(owners)}."
            return Progress(replace(operation, phase=phases.PARKED), finding=finding("node_parked", evidence))
        self.scheduler.reopen(self.seen, operation)
        return Progress(replace(operation, phase=phases.RETURNED))

    def _unless_busy(self, operation: Operation, next_phase: str) -> Progress:
        if evidence := self.obstacles():
            return self._back_off(operation, evidence)
        return Progress(replace(operation, phase=next_phase))

    def _back_off(self, operation: Operation, evidence: str) -> Progress:
        self.scheduler.reopen(self.seen, operation)
        return Progress(replace(operation, phase=phases.WAITING), finding=finding("reboot_required", evidence))
