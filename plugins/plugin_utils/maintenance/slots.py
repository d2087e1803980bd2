"""Who may be out of service. A slot belongs to a node's operation; a run only holds the right to drive it. Pure."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils.maintenance.operation import (
    DRAIN,
    FIRST_INSTALL,
    IMMEDIATE,
    RECONFIGURE,
    REPAIR,
    WAITING,
    Operation,
)
from ..basics.parsers import share_of
from ..power.cycle import Cycle
from ..power.identity import Identity
from .policy import Policy
from .waits import Wait


@dataclass(frozen=True)
class Slot:
    host: str
    pool: str
    operation: str
    turn: int
    """The fencing token."""
    may_disrupt: bool = True
    """False while the node is only cordoned to drain."""
    drains: bool = False
    control_plane: bool = False
    rollout: str = ""
    holder: str = ""
    expires: int = 0
    """When another run may take the operation over. That never frees the slot."""
    silent_since: int = 0
    rebooting: bool = False
    power_cycled: bool = False
    identity: Identity | None = None
    """That of a host with a BMC, for the time that it is down."""
    cycle: Cycle | None = None

    @property
    def name(self) -> str:
        return f"{self.operation}/{self.turn}/{'disrupt' if self.may_disrupt else 'drain'}"


@dataclass(frozen=True)
class Member:
    """A node that counts against its pool's limit, whether or not this run works on it."""

    key: str
    """Its Node's name, or else its host's."""
    pool: str
    host: str = ""
    out: bool = False
    control_plane: bool = False
    last_token: int = 0
    operation: Operation | None = None
    idle: bool = True
    policy: Policy = field(default_factory=Policy)
    endless: bool = False
    """Whether it has a job that never ends by itself."""
    why_out: str = ""
    outside_name: str = ""
    """The inventory name of one that is not in this run."""
    in_maintenance: bool = False
    """Whether its record says so, where no slot can."""
    quarantined: bool = False
    """Whether it is up, and out only because of that."""

    @property
    def waits_to_drain(self) -> bool:
        return bool(self.operation and (self.operation.mode, self.operation.phase) == (DRAIN, WAITING))


def limit(share: str, size: int) -> int:
    return max(1, share_of(share, size))


def slot_for(member: Member, operation: Operation, token: int, may_disrupt: bool) -> Slot:
    drains = operation.mode == DRAIN
    return Slot(
        member.host, member.pool, operation.id, token, may_disrupt, drains, member.control_plane, operation.rollout
    )


def in_order(candidates: Iterable[Member]) -> list[Member]:
    """Hurried requests come first, then idle nodes, then whoever has waited longest. A rollout goes by name."""

    def rank(member: Member) -> tuple[bool, bool, bool, bool, float, str]:
        operation = member.operation or Operation("", "", "", "")
        asked = math.inf if operation.purpose == RECONFIGURE else operation.requested
        return operation.mode != IMMEDIATE, member.endless, not member.idle, member.control_plane, asked, member.host

    return sorted(candidates, key=rank)


class Allotment:
    def __init__(self, slots: Mapping[str, Slot], members: Sequence[Member], unproven: Iterable[str]) -> None:
        """`unproven` names the rollouts whose canary has not come through."""
        self.slots, self._unproven = dict(slots), set(unproven)
        self._members = {each.key: each for each in members}
        self._sizes = Counter(each.pool for each in members)
        self._out: dict[str, set[str]] = {}
        self._planes_out: set[str] = set()
        for member in members:
            if member.out and (member.key not in slots or slots[member.key].may_disrupt):
                self._count_out(member.key, member.pool, member.control_plane and not member.quarantined)
        self._at_work = {each.key: each.pool for each in members if each.in_maintenance}
        self._at_work |= {key: slot.pool for key, slot in slots.items() if slot.may_disrupt}
        for key, slot in slots.items():
            if slot.may_disrupt:
                self._count_out(key, slot.pool, slot.control_plane)
        self._draining = Counter(each.pool for each in slots.values() if each.drains)
        self._to_drain: dict[str, set[str]] = {}
        for member in members:
            if member.waits_to_drain and not member.endless and member.key not in slots:
                self._to_drain.setdefault(member.pool, set()).add(member.key)
        self._canaries = {each.rollout: key for key, each in slots.items()}

    def must_give_way(self, member: Member) -> bool:
        """Tell whether it would drain for ever, while nodes whose jobs end are still to drain."""
        return member.endless and bool(self._to_drain.get(member.pool))

    def grant(self, member: Member) -> Wait | None:
        """Give the member a slot, or widen the one that it has. Return what is in the way."""
        operation, held = member.operation, self.slots.get(member.key)
        if not operation:
            return None
        only_drains = operation.mode == DRAIN and not held
        if operation.purpose != FIRST_INSTALL and (obstacle := self._obstacle(member, operation, only_drains)):
            return obstacle
        if held:
            self.slots[member.key] = replace(held, may_disrupt=True)
        else:
            token = max(operation.turn, member.last_token) + 1
            self.slots[member.key] = slot_for(member, operation, token, member.out or not only_drains)
            self._draining[member.pool] += only_drains
            self._canaries[operation.rollout] = member.key
            self._to_drain.get(member.pool, set()).discard(member.key)
        if self.slots[member.key].may_disrupt:
            self._count_out(member.key, member.pool, member.control_plane)
            self._at_work[member.key] = member.pool
        return None

    def _obstacle(self, member: Member, operation: Operation, only_drains: bool) -> Wait | None:
        out, size = self._out.get(member.pool, set()), self._sizes[member.pool]
        canary = self._canaries.get(operation.rollout, member.key)
        if operation.rollout in self._unproven and canary != member.key:
            return _queued(f"the canary, {canary}", "It goes alone, so deal with whatever it waits for.")
        if member.control_plane and (planes := self._planes_out - {member.key}):
            return _queued(f"control-plane node {min(planes)}, which is out of service", "Bring that node back.")
        if only_drains and self.must_give_way(member):
            remedy = "Match its endless pods in gpu_maintenance_interruptible if they may be evicted."
            return _queued("the other nodes to drain first, since its own pods never end by themselves", remedy)
        most = limit(member.policy.max_unavailable, size)
        if operation.purpose == REPAIR:  # Nodes that only sit in quarantine would keep each other there.
            at_work = {key for key, pool in self._at_work.items() if pool == member.pool and key != member.key}
            if len(at_work) >= most:
                return self._no_slot(member.pool, most, at_work)
        if member.key in out:
            return None  # It takes nothing more from its pool.
        if only_drains:
            most = limit(member.policy.max_cordoned, size)
            full = _queued(f"a place among the {most} that may drain at once", "Raise gpu_maintenance_max_cordoned.")
            return full if self._draining[member.pool] >= most else None
        return self._no_slot(member.pool, most, out) if len(out) >= most else None

    def _no_slot(self, pool: str, most: int, out: set[str]) -> Wait:
        # Those that nobody is bringing back come first.
        first = min(out, key=lambda key: (key in self.slots, key))
        slot, more = self.slots.get(first), f"and {len(out) - 1} more are" if len(out) > 1 else "is"
        holder = f" (held by {slot.holder})" if slot and slot.holder else ""
        blocker = f"a free slot: {most} may be out of pool {pool}, and {first}{holder} {more}"
        raising = 'gpu_maintenance_max_unavailable, which can be a share such as "10%"'
        if slot and slot.holder:
            return _queued(blocker, f"Let that node finish, or raise {raising}.")
        member = self._members.get(first, Member(first, pool))
        name = member.host or member.outside_name or (slot.host if slot else first)
        retiring = f"control.yml --limit {name} -e baremetal_gpu_action=retire"
        why = "in quarantine" if member.quarantined else f"{member.why_out or 'out of service'}, for another reason"
        why = "its maintenance is unfinished" if slot or member.in_maintenance else why
        return _queued(
            f"{blocker} ({why})", f"Bring {first} back, or raise {raising}; if it is gone for good, run {retiring}."
        )

    def _count_out(self, key: str, pool: str, control_plane: bool) -> None:
        self._out.setdefault(pool, set()).add(key)
        if control_plane:
            self._planes_out.add(key)


def _queued(blocker: str, remedy: str) -> Wait:
    return Wait(blocker, remedy, patient=True, ready=True)
