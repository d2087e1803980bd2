"""One poll of one host: it is read, joined up with its schedulers, and taken a step further."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, Refusal, finding
from ....module_utils.host import system
from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.host_status import HostStatus
from ....module_utils.maintenance.operation import FIRST_INSTALL, IMMEDIATE, RECONFIGURE, SAFE, VERIFY, Operation
from ....module_utils.pools.status import ABORTED, PoolStatus
from ....module_utils.verify.model import Measurement
from ...cluster import cordon
from ...power import access
from ...power import cycle as cycles
from ...power.identity import Identity
from ...run import options, pool_copies
from ...run.context import Context
from ...run.state import HostState
from .. import intake, recovery, references, waits
from ..intake import DesiredState
from ..machine import Progress, Step
from ..node_handle import NodeHandle
from ..phase_context import PhaseContext
from ..phases import drain
from ..planner import Order
from ..ports import Scheduler
from ..power_intents import Storage
from ..power_switch import STEP_SECONDS, PowerSwitch
from ..remote_host import RemoteHost
from ..schedulers.kubernetes import Kubernetes
from ..schedulers.slurm import Slurm
from ..waits import Wait

SILENCE = ("host_unreachable", "connection_failed")


def purposes(state: HostState) -> tuple[str, ...]:
    if state.test:
        return (VERIFY,)
    if state.repairs_on_request:
        return (phases.REPAIR,)
    if state.first_boot or state.only_first_install:
        return (FIRST_INSTALL,) if state.host and state.host.system.boot_id == state.first_boot else ()
    return tuple(state.profile.operations)


def _asked_of(status: HostStatus) -> object:
    return status.operation, status.queue, status.pool, status.driver, status.toolkit, status.staged, status.updates


class Poll:
    def __init__(self, context: Context, state: HostState, this_round: Mapping[str, Any], order: Order) -> None:
        self.context, self.state, self.order = context, state, order
        self.host: RemoteHost = options.remote_host(context, state)
        self.has_polled = self.is_accounted_for = False
        """The second says that the host's record explains its slot and its cordon."""
        self.alone, self.only_finishes = bool(this_round["alone"]), bool(this_round["only_finishes"])
        self._references = this_round["references"]
        self.power = self._power_switch(this_round["power_storage"].get(context.host_name, {}))
        self.stage_at_first = self.power.cycle.stage if self.power.cycle else ""
        self.kubernetes = None
        if context.cluster and (name := this_round["nodes"].get(context.host_name)):
            prefix = context.settings["baremetal_gpu_label_prefix"]
            self.kubernetes = Kubernetes(context.cluster, name, self.host, state.policy, prefix, self.alone)

    def step(self, fresh: bool) -> Progress:
        """With `fresh`, the run's own survey is recent enough for a first poll."""
        state, host, now, remembered = self.state, self.host, int(time.time()), self.state.operation
        if not fresh or not state.host or state.hook_result or state.touched:
            host.poll(with_health=self._will_need_health())
        self.has_polled = self.power.has_read_host = True
        self.power.identity = Identity.of(host.seen.system)
        if state.stopped:  # It has come back since the survey.
            state.stopped, state.findings = False, [each for each in state.findings if each.code not in SILENCE]
        self._recover(remembered, now)
        self.is_accounted_for, operation = True, host.host_status.operation
        if operation and (progress := self._unless_overdue(operation) or self._unless_node_exists(operation, now)):
            return progress
        # The Node is read after the host, so a request that another run has just served is seen to be gone.
        desired = self._desired_state()
        state.poll_state.watching_since = state.poll_state.watching_since or now
        hook_result, state.hook_result = state.hook_result, None
        slot, watching_since = self.order.slot, state.poll_state.watching_since
        alike = [
            serial.load(Measurement, each)
            for each in self._references.get(references.kind_of(state.pool, host.seen), [])
        ]
        progress = Step(
            self._handle(),
            desired,
            slot,
            now,
            watching_since,
            hook_result,
            self.order.gives_way,
            alike,
            state.waivers,
            power=self.power,
        ).take()
        if progress.waiting_for != waits.BOOT:  # A fault that comes later in the run has not met the breaker.
            state.quarantines = ""
        return progress

    def glance(self) -> Wait | None:
        """Return what a queued host waits for now, or None if it needs a poll. Nothing is changed."""
        before, boot_id = self.host.host_status, self.boot_id
        self.host.poll(with_health=False)
        now, operation = self.host.host_status, before.operation
        if not operation or (boot_id, _asked_of(before)) != (self.boot_id, _asked_of(now)):
            return None
        if operation.purpose not in purposes(self.state) or self.only_finishes:
            return self.state.poll_state.waiting_for
        return drain.obstacle(PhaseContext(self._handle(), DesiredState(), None, int(time.time())), operation)

    def timed_out(self, last_seen: str) -> Finding:
        slot, cycle, policy = self.order.slot, self.power.cycle, self.state.policy
        was_cycled = cycle.step != cycles.WITHHELD if cycle else bool(slot and slot.power_cycled)
        parts = [f"After {policy.boot_timeout} s{' and a power cycle' * was_cycled}: {last_seen}"]
        parts += [cycle.failure.evidence] if cycle and cycle.failure else []
        return finding("reboot_timed_out", " ".join([*parts, *([self.power.describe()] if policy.has_bmc else [])]))

    def may_power_cycle(self) -> bool:
        operation = self.state.operation
        if self.has_polled and not (operation and operation.phase == phases.REBOOTING and not self._is_inhibited()):
            return False
        if not self.kubernetes or self.alone or (operation and operation.mode == IMMEDIATE):
            return True
        try:  # A host can be out of Ansible's reach and still at work.
            return self.kubernetes.is_cordoned_and_idle()
        except Refusal:
            return False

    @property
    def boot_id(self) -> str:
        return self.host.seen.system.boot_id

    def _power_switch(self, storage: Mapping[str, Any]) -> PowerSwitch:
        state, slot = self.state, self.order.slot
        own = state.poll_state.cycle if slot and state.poll_state.offered == slot.name else None
        return PowerSwitch(
            lambda: access.named_by(self.context.settings),
            Identity.of(state.host.system) if state.host else slot.identity if slot else None,
            bool(state.host),
            serial.load(Storage, storage),
            cycles.latest(slot.cycle if slot else None, own),
            min(STEP_SECONDS, state.policy.boot_timeout // 2),
            int(state.polling_since),
        )

    def _is_inhibited(self) -> bool:
        operation = self.state.operation
        return bool(operation and operation.mode != IMMEDIATE and self.state.has_jobs_of_its_own)

    def _recover(self, remembered: Operation | None, now: int) -> None:
        if self.host.host_status.operation or self.state.first_boot:
            return
        node = self.kubernetes.node() if self.kubernetes else None
        note = node.note(cordon.ANNOTATION) if node and cordon.is_for_maintenance(node) else {}
        traces = recovery.Traces(remembered, self.order.slot, note)
        if lost := recovery.lost_operation(traces, self.host.host_status, self.boot_id, now):
            self.host.store(lost)

    def _unless_overdue(self, operation: Operation) -> Progress | None:
        still_up = (operation.phase, operation.boot_id) == (phases.REBOOTING, self.boot_id)
        if self.order.overdue and still_up and not self._is_inhibited():
            return Progress(operation, finding=self.timed_out("it still runs the boot that it was told to end."))
        return None

    def _unless_node_exists(self, operation: Operation, now: int) -> Progress | None:
        if not operation.node or not self.context.has_cluster:
            return None
        if self.kubernetes:
            if operation.phase in (phases.CHANGING, phases.REBOOTING, phases.VALIDATING):
                self.kubernetes.keep_cordoned(operation)
            return None
        if not operation.has_begun:
            self.host.store(replace(operation, phase=phases.WAITING, node=""))
            return None
        late = now - operation.since > self.state.policy.boot_timeout
        if late and not self.host.host_status.booting and "kubernetes" not in self.host.seen.workload.schedulers:
            return None  # It has left the cluster.
        return Progress(operation, waits.deleted_node(operation.node, patient=late or not operation.is_in_maintenance))

    def _will_need_health(self) -> bool:
        known = self.state.operation
        if not known or known.purpose == FIRST_INSTALL or known.probing:
            return False
        if known.quarantined and not known.is_in_maintenance:
            return True
        if known.phase == phases.WAITING:
            return known.mode == SAFE and bool(self.order.slot)
        # Only a run that knows the boot is over can tell a hung check from a hung boot.
        return known.phase == phases.VALIDATING

    def _handle(self) -> NodeHandle:
        alone = self.alone and bool(self.kubernetes)
        return NodeHandle(self.host, self._schedulers(), self.state.policy, system.boot_id(), alone)

    def _schedulers(self) -> list[Scheduler]:
        operation = self.host.host_status.operation
        under_slurm = self.host.host_status.slurm or (operation and operation.served_slurm)
        return [*filter(None, [self.kubernetes]), *([Slurm(self.host)] if under_slurm else [])]

    def _desired_state(self) -> DesiredState:
        status, allowed = self._pool(), () if self.only_finishes else purposes(self.state)
        if status and not self.state.profile.ignore_rollout and (void := self._void_requests(status)):
            self.host.tell("amend", add=[], drop=void)
        requests = self.host.host_status.queue.requests
        on_node = self.kubernetes.requests(self.host.host_status.queue.served) if self.kubernetes else []
        needs_canary = bool(status and status.rollout and not status.rollout.canary)
        policy, rollout = self.state.policy, status.running if status else ""
        repair_mode = policy.repair_mode if policy.repair and not self.state.repair_halted else ""
        return DesiredState([*requests, *on_node], rollout, allowed, needs_canary, self.state.quarantines, repair_mode)

    def _pool(self) -> PoolStatus | None:
        """Without a cluster, another run's pause arrives through the host's copy."""
        status, own = pool_copies.status_of(self.context, self.state), self.host.host_status.pool
        newer = status and own and not self.context.has_cluster and own.uid == status.uid and own.rank > status.rank
        return own if newer else status

    def _void_requests(self, status: PoolStatus) -> list[str]:
        host_status, rollout = self.host.host_status, status.rollout
        if host_status.operation and host_status.operation.purpose == RECONFIGURE and host_status.operation.has_begun:
            return []
        alive = rollout.id if rollout and rollout.state != ABORTED else ""
        rollout_requests = (each for each in host_status.queue.requests if each.rollout)
        return [each.id for each in rollout_requests if each.rollout != alive or not intake.has_work(each, host_status)]
