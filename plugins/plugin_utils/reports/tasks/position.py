"""Where one node stands, judged by what is stored. No run need be alive to ask. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....module_utils.basics.codes.entry import FATAL
from ....module_utils.basics.finding_table import TABLE
from ....module_utils.basics.findings import finding, some
from ....module_utils.health import waivers
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance import reboot
from ....module_utils.maintenance.operation import IMMEDIATE, REPAIR, SAFE, Operation
from ....module_utils.pools.status import PAUSED, STOPPED, PoolStatus
from ...cluster.nodes import Node
from ...maintenance import parking, waits
from ...maintenance.phases import drain
from ...maintenance.slots import Slot
from ...maintenance.tasks.request import pending_reboots
from ...maintenance.waits import Wait
from ...operator import node_marks
from ...run import census, peers, pool_copies
from ...run.state import HostState
from ..fleet_status import MAINTENANCE, OUT, PARKED, QUARANTINED, SERVING, SICK, STAGED, UNREACHABLE, WAITING, Position

PLAYBOOK = "ansible-playbook baremetal.gpu."
"""This form works in the checkout and with an installed collection."""
IN_PHASE = {
    phases.SLOT_TAKEN: Wait("its cordon"),
    phases.CHANGING: waits.CHANGE,
    phases.CHANGED: Wait("its reboot to be started"),
    phases.REBOOTING: waits.SHUTDOWN,
    phases.VALIDATING: Wait("its checks to pass", waits.BOOT_TIMEOUT),
    phases.RETURNING: Wait("its cordon to be lifted"),
}


@dataclass(frozen=True)
class Standpoint:
    """All that bears on one node."""

    name: str
    state: HostState
    node: Node | None
    slot: Slot | None
    pod_jobs: Sequence[str]
    pool: PoolStatus | None
    others_out: Sequence[str]
    most_out: int
    is_driven: bool
    now: int

    def position(self, silence: str = "") -> Position:
        status, operation = self.state.host_status, self.state.operation
        if not self.state.host:
            return self._silent(silence)
        if operation and operation.is_in_maintenance:
            return self._of(MAINTENANCE, operation, self._in_maintenance(operation))
        if status.queue.parked:
            release = self._control("release")
            return Position(PARKED, reason=status.queue.parked, waiting_for=status.queue.parked, command=release)
        if status.queue.quarantine or (operation and operation.phase == phases.PARKED):
            return self._kept_out(operation)
        if operation:
            return self._of(WAITING, operation, self._in_the_queue(operation))
        return self._without_operation()

    def _of(self, state: str, operation: Operation, wait: Wait) -> Position:
        phase, since = waits.phase_of(operation), waits.since(operation)
        position = Position(state, phase, since, operation.reason, wait.blocker, wait.remedy, self._reconcile())
        return self._unless_halted(position) if operation.rollout and state == WAITING else position

    def _silent(self, evidence: str) -> Position:
        if not self.slot:
            return Position(UNREACHABLE, waiting_for=evidence, command=f"ansible {shlex.quote(self.name)} -m ping")
        cycle, wait = self.slot.cycle, waits.SILENT_HOST
        phase = cycle.step.replace("_", " ") if cycle and cycle.is_under_way else phases.REBOOTING
        return Position(MAINTENANCE, phase, self.slot.silent_since, "", wait.blocker, wait.remedy, self._reconcile())

    def _kept_out(self, operation: Operation | None) -> Position:
        status = self.state.host_status
        if not (case := status.queue.quarantine):
            note = parking.note(operation, status) if operation else None
            cause, remedy = (note.evidence, note.remedy) if note else ("", "")
            return Position(PARKED, "", waits.since(operation), cause, cause, remedy, self._playbook("doctor"))
        note = parking.quarantined(case)
        if case.needs_replacement:
            command = self._playbook("support_bundle")
            return Position(PARKED, "", case.since, note.evidence, f"a new GPU: {case.code}", note.remedy, command)
        if operation and (operation.phase, operation.purpose) == (phases.WAITING, REPAIR):
            return replace(self._of(QUARANTINED, operation, self._in_the_queue(operation)), reason=note.evidence)
        command = self._control("repair") if case.can_climb else self._playbook("doctor")
        return Position(QUARANTINED, "", case.since, note.evidence, note.evidence, note.remedy, command)

    def _without_operation(self) -> Position:
        status, node = self.state.host_status, self.node
        reasons = [each.reason for each in (*pending_reboots(self.state, node), *status.queue.requests)]
        if reasons := reasons + ([status.queue.test.reason] if status.queue.test else []):
            position = Position(WAITING, phases.WAITING, 0, reasons[0], "a run", command=self._reconcile())
            return self._unless_halted(position) if any(each.rollout for each in status.queue.requests) else position
        if faults := self._known_faults():
            return Position(SICK, waiting_for=f"a cure for {some(faults)}", command=self._playbook("doctor"))
        if peers.is_member_out(self.state, node):
            why = node.why_out if node else f"drained in Slurm: {status.slurm.reason if status.slurm else ''}"
            return Position(OUT, waiting_for=f"someone else: it is {why}", command=self._playbook("doctor"))
        if self.pool and not pool_copies.is_up_to_date(self.state, self.pool):
            playbook = "rollout" if status.driver.active else "site"
            return Position(STAGED, waiting_for=f"revision {self.pool.active}", command=self._playbook(playbook))
        return Position(SERVING)

    def _known_faults(self) -> list[str]:
        """Name what earlier runs have found. This one reads no health."""
        history = self.state.host_status.gpu_history
        noted = [(None, each) for each in history.faults] + [
            (card.address, each) for card in history.fitted for each in card.faults
        ]
        lasting = [
            finding(each.code, "", gpu=gpu, severity=FATAL)
            for gpu, each in noted
            if not each.ended and each.code in TABLE
        ]
        kept_off = node_marks.kept_off_for(self.node) if self.node else ""
        codes = [each.code for each in waivers.apply(lasting, self.state.waivers) if each.fatal]
        return list(dict.fromkeys(filter(None, [*codes, kept_off])))

    def _in_maintenance(self, operation: Operation) -> Wait:
        if operation.probing:
            return waits.PROBE
        if operation.phase == phases.CORDONED:
            return self._jobs(operation) or Wait("its pods to leave, or a free slot")
        if operation.phase == phases.VALIDATING and operation.sound_since:
            return waits.SOAK
        is_rung = operation.attempt and operation.phase == phases.CHANGING
        return waits.RUNG if is_rung else IN_PHASE.get(operation.phase, Wait(f"a run to {operation.reason}"))

    def _in_the_queue(self, operation: Operation) -> Wait:
        if too_early := drain.unless_time(operation, self.state.policy, self.now):
            return too_early
        if operation.mode == SAFE and (jobs := self._jobs(operation)):
            return jobs
        if len(self.others_out) >= self.most_out and not operation.is_out:
            return replace(waits.SLOT, blocker=f"a free slot, with {some(self.others_out)} out")
        return Wait("its turn" if self.is_driven else "a run")

    def _jobs(self, operation: Operation) -> Wait | None:
        host, slurm = self.state.host, self.state.host_status.slurm
        own = reboot.jobs(host, census.permission(self.state, self.node, operation.mode)) if host else []
        others = [*(slurm.jobs.values() if slurm else ()), *own]
        if operation.mode == IMMEDIATE or not (self.pod_jobs or others):
            return None
        return waits.jobs(self.pod_jobs, others, bool(own), is_test=not operation.needs_reboot)

    def _unless_halted(self, position: Position) -> Position:
        rollout = self.pool.rollout if self.pool else None
        if not rollout or rollout.state not in (PAUSED, STOPPED):
            return position
        halted = f"its rollout, which is {rollout.state}"
        return replace(position, waiting_for=halted, advice=rollout.because, command=self._control("resume"))

    def _reconcile(self) -> str:
        return "" if self.is_driven else f"{PLAYBOOK}reconcile"

    def _playbook(self, name: str) -> str:
        limit = "" if name == "rollout" else f" --limit {shlex.quote(self.name)}"
        return f"{PLAYBOOK}{name}{limit}"

    def _control(self, action: str) -> str:
        return f"{self._playbook('control')} -e baremetal_gpu_action={action}"
