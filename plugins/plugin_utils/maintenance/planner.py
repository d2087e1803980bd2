"""Planning one round for the whole fleet: which slots change hands, and which hosts are worth polling. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import DRAIN, SAFE
from ..power.cycle import Cycle
from . import lease, waits
from . import slots as allotting
from .policy import POWER_CYCLE
from .slots import Allotment, Member, Slot
from .waits import Wait

# Seconds between polls of a host, at first and at most.
IN_MAINTENANCE, FOR_JOBS, FOR_THE_PROBE = (1, 5), (5, 30), (1, 30)
FOR_THE_BMC = 5
WHILE_ITS_KUBELET_TELLS = 30
"""The Node shows when the host and its GPUs are back."""


@dataclass
class PollState:
    """What a run's latest poll of a host found."""

    polled_at: float = 0
    """0 asks for a poll at once."""
    waiting_for: Wait | None = None
    waiting_since: float = 0
    offered: str = ""
    """The slot that the poll had in hand."""
    answered: str = ""
    """The latest slot that was in hand when the host answered."""
    cue: str = ""
    silent: bool = False
    stopped: bool = False
    watching_since: int = 0
    cycle: Cycle | None = None
    """The power cycle of the slot that was offered. The next round stores it."""

    @property
    def patient(self) -> bool:
        return bool(self.waiting_for and self.waiting_for.patient)

    @property
    def ready(self) -> bool:
        return bool(self.waiting_for and self.waiting_for.ready)


@dataclass(frozen=True)
class ManagedNode:
    """A member that this run works on."""

    member: Member
    poll_state: PollState
    cue: str = ""
    """A digest of what the cluster says about it. A change calls for a poll."""
    has_pod_jobs: bool = False
    node_boot_id: str = ""
    node_serves: bool = True
    """Whether its Node is Ready and offers GPUs."""


@dataclass(frozen=True)
class Order:
    slot: Slot | None = None
    cue: str = ""
    power_cycle: bool = False
    overdue: bool = False
    gives_way: bool = False


@dataclass
class Run:
    holder: str
    deadline: float
    """Until when it waits for nodes that are busy."""
    lease: int
    first_seen: dict[str, int] = field(default_factory=dict)
    """When other runs' slots were to expire at first sight. One that has not moved since may be a dead run's."""


@dataclass
class Round:
    slots: dict[str, Slot]
    orders: dict[str, Order] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    waiting: dict[str, Wait | None] = field(default_factory=dict)
    """What each unfinished host waits for."""
    dormant: set[str] = field(default_factory=set)
    """Those of them that need no poll until something changes."""
    watched: list[str] = field(default_factory=list)
    """Those of these on which only a glance at the host shows that change."""
    done: bool = False


@dataclass
class Planner:
    run: Run
    now: float
    may_grant: bool = True

    def plan(
        self,
        managed: Sequence[ManagedNode],
        others: Sequence[Member],
        slots: Mapping[str, Slot],
        unproven: Sequence[str],
    ) -> Round:
        held = dict(slots)
        for node in managed:
            self._keep_up(node, held)
        # A node that this run will not take must not make another give way to it.
        members = [replace(each.member, operation=None) if each.poll_state.stopped else each.member for each in managed]
        allotment = Allotment(held, [*members, *(replace(each, operation=None) for each in others)], unproven)
        candidates = [each.member for each in managed if self._wants_slot(each, held.get(each.member.key))]
        obstacles = {each.host: allotment.grant(each) for each in allotting.in_order(candidates)}
        plan, at_work, hopeful = Round(allotment.slots), False, False
        for node in managed:
            host, poll_state = node.member.host, node.poll_state
            slot = plan.slots.get(node.member.key)
            if slot and self._is_foreign(slot) and not poll_state.stopped:
                plan.waiting[host], hopeful = waits.other_run(slot.holder), True
                at_work |= self.run.first_seen.setdefault(slot.name, slot.expires) == slot.expires
            elif poll_state.stopped or not (slot or node.member.operation or self._has_news(node, slot)):
                plan.finished.append(host)
            else:
                gives_way = (
                    bool(slot and not slot.may_disrupt) and self.may_grant and allotment.must_give_way(node.member)
                )
                self._order_poll(node, plan, gives_way)
                plan.waiting[host] = obstacles.get(host) or poll_state.waiting_for
                at_work |= self._has_news(node, slot) or gives_way or not poll_state.patient
                hopeful |= not poll_state.ready
                plan.watched += [host] if not slot and host not in plan.orders and _is_watched(node) else []
                if not slot and (poll_state.ready or _waits_for_pods(node) or _is_watched(node)):
                    plan.dormant.add(host)
        # Nodes that are out with no run behind them will not come back by waiting.
        hopeful |= any(self._is_foreign(each) for each in plan.slots.values())
        plan.done = not at_work and (self.now >= self.run.deadline or not hopeful or not plan.waiting)
        self._let_go(plan, managed)
        return plan

    def _is_foreign(self, slot: Slot) -> bool:
        return slot.holder != self.run.holder and slot.expires > self.now

    def _keep_up(self, node: ManagedNode, slots: dict[str, Slot]) -> None:
        """Release a slot whose maintenance has ended, and give one to a maintenance that has none."""
        member, operation = node.member, node.member.operation
        slot, is_open = slots.get(member.key), bool(operation and operation.is_in_maintenance)
        if slot and not self._is_foreign(slot) and node.poll_state.answered == slot.name:
            if operation and is_open and (operation.id, operation.turn) == (slot.operation, slot.turn):
                return
            del slots[member.key]
        if operation and is_open and member.key not in slots:
            only_drains = operation.mode == DRAIN and operation.phase in (phases.SLOT_TAKEN, phases.CORDONED)
            slots[member.key] = allotting.slot_for(member, operation, operation.turn, not only_drains)

    def _wants_slot(self, node: ManagedNode, slot: Slot | None) -> bool:
        poll_state, operation = node.poll_state, node.member.operation
        if not self.may_grant or not operation or not poll_state.ready or poll_state.stopped:
            return False
        if self._has_news(node, slot) or (slot and (slot.may_disrupt or self._is_foreign(slot))):
            return False
        return not (node.has_pod_jobs and operation.mode == SAFE)

    def _has_news(self, node: ManagedNode, slot: Slot | None) -> bool:
        poll_state = node.poll_state
        return not poll_state.polled_at or poll_state.cue != node.cue or bool(slot and poll_state.offered != slot.name)

    def _order_poll(self, node: ManagedNode, plan: Round, gives_way: bool) -> None:
        member = node.member
        order = Order(cue=node.cue, gives_way=gives_way)
        if slot := plan.slots.get(member.key):
            renewed = replace(lease.renewed(slot, self.run.holder, self.run.lease, self.now), host=member.host)
            if slot.holder != self.run.holder and not slot.cycle and POWER_CYCLE not in member.policy.hooks:
                renewed = replace(renewed, power_cycled=False)  # Its run died before it had begun the cycle.
            order = self._watch_for_silence(node, renewed, order)
            plan.slots[member.key] = order.slot or slot
        is_due = self._has_news(node, slot) or (self._is_time_to_poll(node) and (slot or not _is_watched(node)))
        if order.power_cycle or order.overdue or gives_way or is_due:
            plan.orders[member.host] = order

    def _watch_for_silence(self, node: ManagedNode, slot: Slot, order: Order) -> Order:
        operation, policy = node.member.operation, node.member.policy
        rebooting = operation.phase == phases.REBOOTING if operation else slot.rebooting
        if not rebooting and not node.poll_state.silent:
            return replace(order, slot=replace(slot, silent_since=0, rebooting=False))
        slot = replace(slot, silent_since=slot.silent_since or int(self.now), rebooting=rebooting)
        if slot.cycle:  # It has deadlines of its own, and the host's time to boot counts from its end.
            slot = replace(slot, silent_since=max(slot.silent_since, slot.cycle.since))
        if self.now - slot.silent_since <= policy.boot_timeout or (slot.cycle and slot.cycle.is_under_way):
            return replace(order, slot=slot)
        if rebooting and policy.cycles_silent_host and not slot.power_cycled:
            return replace(order, slot=replace(slot, silent_since=int(self.now), power_cycled=True), power_cycle=True)
        return replace(order, slot=slot, overdue=True)

    def _is_time_to_poll(self, node: ManagedNode) -> bool:
        poll_state, operation = node.poll_state, node.member.operation
        if poll_state.ready or _waits_for_pods(node):
            return False
        if poll_state.cycle and poll_state.cycle.is_under_way:
            return self.now - poll_state.polled_at >= FOR_THE_BMC
        if operation and operation.phase == phases.REBOOTING and node.node_boot_id == operation.boot_id:
            return self.now - poll_state.polled_at >= WHILE_ITS_KUBELET_TELLS
        if operation and operation.phase == phases.VALIDATING and operation.served_gpus and not node.node_serves:
            return self.now - poll_state.polled_at >= WHILE_ITS_KUBELET_TELLS
        pace = FOR_JOBS if poll_state.patient else IN_MAINTENANCE
        if operation and operation.probing:  # A burn-in would use up the run's rounds.
            pace = FOR_THE_PROBE
        return is_time(pace, poll_state.polled_at, poll_state.waiting_since, self.now)

    def _let_go(self, plan: Round, managed: Sequence[ManagedNode]) -> None:
        """Let the next run take over at once whatever this one leaves."""
        leaving = {each.member.host for each in managed} if plan.done else set(plan.finished)
        for key, slot in plan.slots.items():
            if slot.host in leaving and slot.holder == self.run.holder:
                plan.slots[key] = replace(slot, holder="", expires=0)
        if plan.done:
            plan.orders = {}


def is_time(pace: tuple[int, int], latest: float, waiting_since: float, now: float) -> bool:
    """The longer a wait has lasted, the less often it is checked."""
    return now - latest >= min(pace[1], max(pace[0], (now - waiting_since) / 10))


def _waits_for_pods(node: ManagedNode) -> bool:
    operation = node.member.operation
    waits_for_jobs = operation and (operation.mode == SAFE or operation.phase != phases.WAITING)
    return bool(waits_for_jobs and node.poll_state.patient and node.has_pod_jobs)


def _is_watched(node: ManagedNode) -> bool:
    operation, wait = node.member.operation, node.poll_state.waiting_for
    is_queued = operation and operation.phase == phases.WAITING
    return bool(is_queued and wait and wait.patient and not (wait.ready or wait.code or _waits_for_pods(node)))
