"""The maintenance state machine. One step goes as far as it can without waiting.

A phase is stored after its work is done, and its work may be repeated, so a killed run can be run again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from ...module_utils.host.system import is_boot_id
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import IMMEDIATE, RECONFIGURE, REPAIR, SAFE, VERIFY, Operation
from . import intake, waits
from .phase_context import HookResult, PhaseContext, Progress
from .phases import drain, quarantine, repair, upgrade, validate, verify
from .policy import PATCH

__all__ = ["HookResult", "Progress", "Step"]
UNTIL_THE_BOOT = (phases.CHANGED, phases.REBOOTING)


class Step(PhaseContext):
    def take(self) -> Progress:
        passed = [self.node.host.host_status.operation]
        while True:
            progress = self._advance(passed[-1])
            passed.append(progress.operation)
            if progress.rests or not _only_drains(progress.operation):
                self.node.store(progress.operation)
                for before, after in pairwise(passed):
                    self.node.announce(before, after)
                passed = [progress.operation]
            if progress.rests:
                return progress

    def _advance(self, operation: Operation | None) -> Progress:
        host = self.node.host
        if operation and (noticed := self._after_a_boot(operation)):
            return Progress(noticed)
        if not operation or not operation.is_in_maintenance:
            return self._between_maintenances(operation)
        if operation.phase == phases.RETURNING:
            return validate.hand_back(self, operation)
        if not self.slot or (self.slot.operation, self.slot.turn) != (operation.id, operation.turn):
            return Progress(operation, waits.OWN_SLOT)
        if operation.probing:
            return verify.await_verdict(self, operation)
        if not operation.has_begun:
            followed = intake.follow(operation, self.desired, host.host_status)
            if followed and followed.mode == SAFE and operation.mode != SAFE:
                followed = drain.note_faults(self, followed)
            if followed != operation:
                return Progress(followed or self.enter(phases.RETURNING, operation))
        if operation.purpose == REPAIR and operation.phase in (phases.DRAINED, phases.CHANGING, *UNTIL_THE_BOOT):
            return repair.climb(self, operation)
        handlers: dict[str, Callable[[PhaseContext, Operation], Progress]] = {
            phases.SLOT_TAKEN: drain.cordon,
            phases.CORDONED: drain.end_jobs if operation.mode == IMMEDIATE else drain.drain_jobs,
            phases.DRAINED: upgrade.change,
            phases.CHANGING: upgrade.change,
            phases.CHANGED: upgrade.reboot,
            phases.REBOOTING: upgrade.reboot,
            phases.VALIDATING: validate.validate,
        }
        return handlers[operation.phase](self, operation)

    def _between_maintenances(self, operation: Operation | None) -> Progress:
        host = self.node.host
        if kept := quarantine.keep(self, operation):
            if kept.rests:
                return kept
            operation = kept.operation
        revised = intake.revise(operation, self.desired, host.host_status, host.seen.system.boot_id, self.now)
        if not revised or (revised.phase == phases.WAITING and revised.purpose not in self.desired.purposes):
            return Progress(revised, waits.OTHER_PLAYBOOK if revised else None)
        if revised.phase != phases.PARKED:
            return drain.wait(self, revised)
        case = host.host_status.queue.quarantine
        return quarantine.rest(self, revised, case) if case else validate.unpark(self, revised)

    def _after_a_boot(self, operation: Operation) -> Operation | None:
        """Whoever rebooted the host, that reboot counts if everything was in place for it."""
        boot_id = self.node.host.seen.system.boot_id
        if not is_boot_id(boot_id) or boot_id == operation.boot_id:
            return None
        crashes = operation.crashes + bool(operation.probing)
        rebased = replace(operation, boot_id=boot_id, probing="", crashes=crashes)
        unpatched = operation.patches and PATCH not in operation.hooks and not operation.failure
        unchanged = operation.phase in (*phases.BEFORE_THE_CHANGE, phases.CHANGING)
        untried = operation.is_on_trial and operation.phase == phases.CHANGED  # Only our reboot starts a trial.
        if operation.phase == phases.PARKED:
            return replace(rebased, rebooted=True, returns_once_fit=operation.returns_once_fit or operation.condemned)
        if operation.purpose == REPAIR and operation.phase in (*phases.BEFORE_THE_CHANGE, phases.CHANGED):
            # It may have cured the fault, but it must not pass for a power cycle. The rung is chosen anew.
            return self.enter(phases.PARKED, rebased, rebooted=True, returns_once_fit=operation.condemned)
        unready = operation.purpose in (RECONFIGURE, VERIFY) and (unchanged or unpatched or untried)
        if operation.phase == phases.RETURNING or unready:
            return rebased
        if operation.phase == phases.WAITING:  # It was never taken out, so there is nothing to return it to.
            phase = phases.PARKED if operation.parked_because else phases.RETURNING
            return self.enter(phase, rebased, rebooted=True, returns_once_fit=operation.condemned)
        return self.enter(phases.VALIDATING, rebased, rebooted=True, sound_since=0, verdict=None)


def _only_drains(operation: Operation | None) -> bool:
    """Such a phase is worth a call only if the step ends there: from `slot_taken`, a run would come as far again."""
    return bool(operation and operation.phase in (phases.CORDONED, phases.DRAINED) and not operation.has_begun)
