"""The task that runs once in each round of maintenance: it reads the cluster, moves the slots and calls on hosts."""

from __future__ import annotations

import hashlib
import itertools
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, Refusal
from ....module_utils.maintenance import operation as phases
from ....module_utils.pools.status import PoolStatus
from ....module_utils.verify.model import Measurement
from ...basics import background
from ...cluster import cordon, ledger, pods
from ...cluster.api import Cluster, retrying, timestamp
from ...cluster.nodes import Node, Nodes
from ...cluster.pods import Pod
from ...run import census, peers
from ...run.context import Context
from ...run.membership import nodes_of, only_finishes
from ...run.state import CHECK, ROUND, HostState
from .. import lease, recovery, references, shifts, waits
from ..planner import ManagedNode, Planner, Round, Run
from ..shifts import Shift
from ..slots import Member, Slot
from . import polling, pool_progress, power_slots, progress, rollout_results, watching
from .request import pending_reboots
from .watching import Glance

# The role has 3,111 shifts, and the end of one counts as three rounds. Slots stop being granted early enough for each
# maintenance to end.
LAST_GRANT, LAST_ROUND, SHIFT = 8000, 9009, 3
LONGEST_NAP, WHILE_WATCHING = 15, 5
# Seconds between progress reports: of what only the glances have found, and of no news at all.
CALM, HEARTBEAT = 60, 300


@dataclass
class Memory:
    """What one round tells the next."""

    run: Run
    after: float = 0
    """Hosts that entered the role before this time belong to an earlier use of it."""
    number: int = 0
    left: list[str] = field(default_factory=list)
    slots: dict[str, Slot] = field(default_factory=dict)
    nodes: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    """The key of each host that has a slot or a Node."""
    alone: bool = False
    carry_the_api: list[str] = field(default_factory=list)
    """The hosts without which the cluster cannot be read."""
    lease_keeper: int = 0
    """The process that renews the run's lease."""
    outage_since: float = 0
    progress: str = ""
    told_at: float = 0
    shift: Shift | None = None
    glances: dict[str, Glance] = field(default_factory=dict)


def check_hooks(context: Context) -> dict[str, Any]:
    """Load the hooks before anything is requested or cordoned. A first install runs none."""
    fleet = reversed(context.fleet().items())
    context.play.load_hooks(
        {path: name for name, state in fleet if not state.first_boot for path in state.policy.hooks.values()}
    )
    return {}


def coordinate(context: Context) -> dict[str, Any]:
    if not context.profile.has_summary and context.registered(ROUND).get("done", True):
        check_hooks(context)  # A playbook does this before it asks for anything.
    coordinator = Coordinator(context, context.fleet("ansible_play_hosts_all"))
    if not context.apply:
        return {"done": True, "ended": time.time(), "ends_shift": True, "orders": {}}
    try:
        return _until_a_host_is_due(coordinator)
    except BaseException:
        coordinator.keep_lease(needed=False)
        raise


def _until_a_host_is_due(coordinator: Coordinator) -> dict[str, Any]:
    began, memory = time.time(), coordinator.memory
    for attempt in itertools.count():
        polled = time.time()
        plan = coordinator.plan()
        coordinator.keep_lease(needed=not plan.done and bool(coordinator.memory.slots))
        text = progress.describe(plan, coordinator.fleet, coordinator.jobs)
        now, in_maintenance = time.time(), any(each.may_disrupt for each in plan.slots.values())
        has_glanced = coordinator.watch(plan)
        is_news = text != memory.progress and (not attempt or not memory.glances or now - memory.told_at >= CALM)
        if plan.orders or plan.done or plan.finished or is_news or now - memory.told_at >= HEARTBEAT:
            break
        # No host needs a fork meanwhile. A large cluster is asked less often.
        longest = 0 if in_maintenance else WHILE_WATCHING if plan.watched else LONGEST_NAP
        nap = max(1, 4 * (now - polled), min(longest, (now - began) / 10))
        time.sleep(0 if has_glanced else min(nap, memory.run.lease / 3))
    return coordinator.result(plan, text)


class Coordinator:
    def __init__(self, context: Context, fleet: Mapping[str, HostState]) -> None:
        self.context, self.fleet = context, fleet
        self.memory = self._recall()
        batch, left = set(context.variables["ansible_play_batch"]), set(self.memory.left)
        self.present = {
            name: state
            for name, state in fleet.items()
            if state.polling_since > self.memory.after and name in batch and name not in left
        }
        remembered = context.registered(ROUND).get("pools", {})
        self.pools = {name: serial.load(PoolStatus, each) for name, each in remembered.items()}
        self.jobs: dict[str, list[Pod]] = {}
        self.findings: list[Finding] = []
        self.known, self.matched = Nodes([]), dict[str, Node]()
        self._polled = {name: state.poll_state.waiting_for for name, state in self.present.items()}
        self._take_in(self.memory.glances)

    def plan(self) -> Round:
        try:
            return retrying(self._plan_from_fresh_facts)
        except Refusal as refusal:
            if refusal.finding.code != "cluster_unreachable":
                raise
            return self._plan_blind(refusal.finding)

    def watch(self, plan: Round) -> bool:
        """Glance at as many hosts as there are forks, so that a node in maintenance is never kept waiting for long."""
        memory = self.memory
        names = [] if plan.done else watching.due(plan.watched, self.fleet, memory.glances)[: self.context.play.forks]
        if names:
            shared = {"alone": memory.alone, "only_finishes": only_finishes(self.fleet)}
            situations = {name: shared | {"nodes": {name: memory.nodes.get(name)}} for name in names}
            self._take_in(memory.glances | watching.take(self.context, situations, self._polled))
        return bool(names)

    def keep_lease(self, needed: bool) -> None:
        """No round renews it while a task, such as a hook of the user's, takes its time."""
        memory, cluster = self.memory, self.context.cluster
        if needed and cluster and not memory.lease_keeper:
            work = lease.keep(lambda: Cluster(cluster.credentials), memory.run.holder, memory.run.lease)
            memory.lease_keeper = background.start(work, after=memory.run.lease / lease.RENEWALS_PER_LEASE)
        elif memory.lease_keeper and not needed:
            background.stop(memory.lease_keeper)
            memory.lease_keeper = 0

    def result(self, plan: Round, text: str) -> dict[str, Any]:
        memory = self.memory
        is_due = text != memory.progress or time.time() - memory.told_at >= HEARTBEAT
        news = (
            progress.news(text, memory.progress, plan, self.fleet)
            if is_due and (plan.waiting or memory.progress)
            else ""
        )
        if news or (plan.done and memory.progress):
            holder = "" if plan.done else memory.run.holder
            pool_progress.publish(self.context, self.fleet, self.known, self.matched, plan, self.jobs, holder)
        shift, plan = shifts.after(memory.shift or Shift(list(self.present)), plan)
        memory = replace(
            memory,
            number=memory.number + (1 if shift.rounds else SHIFT),
            left=memory.left + plan.finished,
            progress=text,
            told_at=time.time() if is_due else memory.told_at,
            shift=shift,
        )
        left_waiting = progress.left_waiting(plan, self.fleet, self.jobs) if plan.done else {}
        return {
            **serial.dump({"orders": plan.orders, "pools": self.pools, "memory": memory}),
            **serial.dump({"findings": self.findings, "host_findings": left_waiting}),
            **({"progress": news} if news else {}),
            "nodes": {name: memory.nodes[name] for name in plan.orders if name in memory.nodes},
            "references": serial.dump(self._references(plan)),
            "alone": memory.alone,
            "power_storage": serial.dump(power_slots.storage(self.context, self.fleet, plan, memory.carry_the_api)),
            "only_finishes": only_finishes(self.fleet),
            "awake": shift.awake,
            "ends_shift": plan.done or not shift.rounds,
            "done": plan.done,
            "ended": time.time(),
        }

    def _take_in(self, glances: Mapping[str, Glance]) -> None:
        """A glance counts until the host's next poll."""
        own = {name: each for name, each in glances.items() if name in self.present}
        self.memory.glances = {
            name: each for name, each in own.items() if each.at > self.fleet[name].poll_state.polled_at
        }
        for name, each in self.memory.glances.items():
            watching.apply(self.fleet[name], each, self._polled[name])

    def _references(self, plan: Round) -> dict[str, list[Measurement]]:
        kinds = {name: references.kind_of(each.pool, each.host) for name, each in self.fleet.items() if each.host}
        needed = {kinds.get(name) for name, order in plan.orders.items() if order.slot}
        verdicts = (
            (kind, self.fleet[name].host_status.queue.verdict) for name, kind in kinds.items() if kind in needed
        )
        return references.choose((kind, verdict) for kind, verdict in verdicts if verdict)

    def _recall(self) -> Memory:
        earlier, settings = self.context.registered(ROUND), self.context.settings
        if not earlier.get("done", True):
            return serial.load(Memory, earlier["memory"])
        wait = settings["gpu_maintenance_wait"]
        wait = self.context.profile.default_wait if wait is None else wait
        wait = 0 if only_finishes(self.fleet) else wait
        # Two controllers can give their runs one name, and each must still tell the other's slots from its own.
        holder = f"{self.context.run_name}, since {timestamp()} ({uuid.uuid4().hex[:6]})"
        return Memory(
            Run(holder, time.time() + wait, settings["gpu_maintenance_takeover_after"]), earlier.get("ended", 0)
        )

    def _plan_from_fresh_facts(self) -> Round:
        """The slots are read first: whatever another run did before it let one go then shows in all the rest."""
        cluster, memory = self.context.cluster, self.memory
        stored = ledger.read(cluster) if cluster else None
        slots = {key: serial.load(Slot, each) for key, each in stored.slots.items()} if stored else memory.slots
        if not cluster and not memory.number:
            slots = power_slots.adopted(self.context, self.present, self.fleet)
        slots = power_slots.updated(slots, self.present, memory.run.holder, can_store=True)
        known = Nodes.of(cluster) if cluster else Nodes([])
        matched = self._identify(known, slots)
        self.known, self.matched = known, matched
        memory.carry_the_api = power_slots.carry_the_api(known, matched, self.fleet)
        slots = recovery.tidied(slots, memory.keys, partial(self._has_vanished, known), time.time())
        machines = self._machines()
        others = [self._member(name, matched.get(name)) for name in machines if name not in self.present]
        others += census.outsiders(self.context, known, matched)
        self.pools |= rollout_results.store(self.context, self.fleet, others)
        with_work = {name for name, state in self.present.items() if self._has_work(state, matched.get(name))}
        to_drain = {name: matched[name] for name in with_work & matched.keys() if not _has_begun(self.fleet[name])}
        self.jobs = census.pod_jobs(self.context, self.fleet, to_drain, len(known), fresh=False)
        managed = [
            self._managed_node(name, matched.get(name), name in with_work) for name in machines if name in self.present
        ]
        unproven = [each.rollout.id for each in self.pools.values() if each.rollout and not each.rollout.canary]
        may_grant = memory.number < LAST_GRANT and not only_finishes(self.fleet)
        plan = Planner(memory.run, time.time(), may_grant).plan(managed, others, slots, unproven)
        plan.done |= memory.number >= LAST_ROUND
        # A slot has its host's identity from the start, since the next poll may take the host down.
        plan.slots = power_slots.updated(plan.slots, self.present, memory.run.holder, can_store=True)
        if cluster and stored:
            ledger.write(cluster, stored, plan.slots)
        memory.slots = {key: each for key, each in plan.slots.items() if each.holder == memory.run.holder}
        memory.slots = memory.slots if cluster else plan.slots
        memory.outage_since = 0
        return plan

    def _identify(self, known: Nodes, slots: Mapping[str, Slot]) -> dict[str, Node]:
        """Give each host the key that it counts under: its Node's name, also while that Node is gone."""
        memory, aliases = self.memory, self.context.registered(CHECK).get("aliases", {})
        held = {aliases.get(slot.host, slot.host): key for key, slot in slots.items()}
        matched = nodes_of(known, self.fleet, held)
        memory.nodes, memory.alone = {name: node.name for name, node in matched.items()}, len(known) == 1
        noted = {name: node for name, state in self.fleet.items() if state.operation and (node := state.operation.node)}
        keys = noted | {name: key for name, key in held.items() if name in self.fleet} | memory.nodes
        memory.keys = keys | {alias: keys.get(name, name) for alias, name in aliases.items()}
        return matched

    def _machines(self) -> list[str]:
        """Two names of a host that does not answer are known to be one only by their Node."""
        by_key: dict[str, str] = {}
        for name in sorted(self.fleet, key=lambda each: not self.fleet[each].host):
            by_key.setdefault(self.memory.keys.get(name, name), name)
        return [name for name in self.fleet if by_key[self.memory.keys.get(name, name)] == name]

    def _has_vanished(self, known: Nodes, key: str, slot: Slot) -> bool:
        """Another pool's hosts, and another slice's, may be in an inventory that this run does not see."""
        if key in known or self.context.is_slice or slot.host in self.context.variables["hostvars"]:
            return False
        return any(state.pool == slot.pool for state in self.fleet.values())

    def _plan_blind(self, cause: Finding) -> Round:
        """While the API is away nothing is granted or released. Hosts in maintenance are still watched."""
        memory, now = self.memory, time.time()
        memory.outage_since = memory.outage_since or now
        memory.slots = power_slots.updated(memory.slots, self.present, memory.run.holder, can_store=False)
        held = {each.host for each in memory.slots.values()}
        managed = [self._managed_node(name, None, has_work=False) for name in self.present if name in held]
        plan = Planner(memory.run, now, may_grant=False).plan(managed, [], memory.slots, [])
        memory.slots |= plan.slots
        # A cluster's only node takes the API with it, through a reboot and perhaps a power cycle.
        patience = (2 if memory.alone else 1) * self.context.settings["gpu_maintenance_boot_timeout"] + LONGEST_NAP
        hopeless = memory.alone and held and all(self.fleet[name].poll_state.stopped for name in held)
        if hopeless or now - memory.outage_since > patience or memory.number >= LAST_ROUND:
            self.findings.append(cause)
            return Round(memory.slots, done=True)
        return Round(memory.slots, plan.orders, waiting=dict.fromkeys(self.present, waits.API))

    def _member(self, name: str, node: Node | None) -> Member:
        state = self.fleet[name]
        return Member(
            self.memory.keys.get(name, name),
            state.pool,
            name,
            peers.is_member_out(state, node),
            bool(node and node.is_control_plane) or bool(state.host and state.host.workload.control_plane),
            cordon.last_token(node) if node else 0,
            state.operation,
            not (self.jobs.get(name) or state.has_jobs_of_its_own),
            state.policy,
            any(map(pods.is_endless, self.jobs.get(name, ()))),
            node.why_out if node else "silent" if not state.host or state.poll_state.silent else "parked or drained",
            quarantined=bool(state.host_status.queue.quarantine and (not node or node.ready)),
        )

    def _managed_node(self, name: str, node: Node | None, has_work: bool) -> ManagedNode:
        state, member = self.fleet[name], self._member(name, node)
        poll_state = state.poll_state
        if not has_work:
            return ManagedNode(member, replace(poll_state, polled_at=poll_state.polled_at or 1), poll_state.cue)
        pool, boot_id = self.pools.get(state.pool), node.identity[1] if node else ""
        serves = not node or (node.ready and node.allocatable_gpus > 0)
        facts = (pending_reboots(state, node), pool and pool.running, bool(self.jobs.get(name)), boot_id, serves)
        cue = hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
        return ManagedNode(member, poll_state, cue, bool(self.jobs.get(name)), boot_id, serves)

    def _has_work(self, state: HostState, node: Node | None) -> bool:
        allowed, pool = polling.purposes(state), self.pools.get(state.pool)
        if not state.host:
            return False  # If it is in maintenance, its slot says so.
        if state.quarantines or state.host_status.queue.quarantine:
            return True
        unseen = not state.poll_state.polled_at
        if state.operation or (unseen and (phases.FIRST_INSTALL in allowed or recovery.is_drained(state.host_status))):
            return True
        if phases.REBOOT in allowed and pending_reboots(state, node):
            return True
        if phases.VERIFY in allowed and state.host_status.queue.test:
            return True
        rollout_requests = any(each.rollout for each in state.host_status.queue.requests)
        worth_polling = unseen or bool(pool and pool.running and not state.host_status.queue.parked)
        return (rollout_requests and not state.profile.ignore_rollout and worth_polling) or bool(
            node and cordon.is_for_maintenance(node)
        )


def _has_begun(state: HostState) -> bool:
    return bool(state.operation and state.operation.has_begun)
