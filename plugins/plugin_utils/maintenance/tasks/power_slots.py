"""A round's part in power cycles: putting them into the slots, and choosing where they can be kept."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...cluster.nodes import Node, Nodes
from ...power.identity import Identity
from ...run import peers
from ...run.context import Context
from ...run.state import HostState
from .. import power_intents
from ..planner import Round
from ..power_intents import KEEPERS, Storage
from ..slots import Slot

QUORUM = 3
"""With fewer control-plane nodes, the API goes down with any of them."""


def adopted(context: Context, present: Collection[str], fleet: Mapping[str, HostState]) -> dict[str, Slot]:
    """Without a cluster, return the slots of the cycles that earlier runs left unfinished."""
    copies = [
        *(state.host_status.kept_slots for state in fleet.values()),
        *(each.kept_slots for each in peers.known(context)),
    ]
    return {name: slot for name, slot in power_intents.kept_slots(copies).items() if name in present}


def updated(
    slots: Mapping[str, Slot], present: Mapping[str, HostState], holder: str, can_store: bool
) -> dict[str, Slot]:
    def update(slot: Slot) -> Slot:
        state = present.get(slot.host)
        if not state or slot.holder != holder:
            return slot
        if state.host and state.policy.has_bmc and not slot.identity:
            slot = replace(slot, identity=Identity.of(state.host.system))
        reported = state.poll_state.cycle if state.poll_state.offered == slot.name else None
        return power_intents.with_cycle(slot, reported, can_store)

    return {key: update(slot) for key, slot in slots.items()}


def carry_the_api(known: Nodes, matched: Mapping[str, Node], fleet: Mapping[str, HostState]) -> list[str]:
    if sum(each.is_control_plane for each in known) >= QUORUM:
        return []
    return [
        name
        for name, state in fleet.items()
        if (state.host and state.host.workload.control_plane)
        or (name in matched and (matched[name].is_control_plane or len(known) == 1))
    ]


def storage(
    context: Context, fleet: Mapping[str, HostState], plan: Round, vital: Collection[str]
) -> dict[str, Storage]:
    """Say where each host that is about to be polled could keep a cycle."""
    pools = {name: fleet[name].pool for name in plan.orders if fleet[name].policy.has_bmc}
    if context.cluster:
        return {name: Storage(in_cluster=name not in vital) for name in pools}
    keepers = {pool: _keepers(context, fleet, pool, plan.slots) for pool in set(pools.values())}
    return {name: Storage(keepers=[each for each in keepers[pool] if each != name]) for name, pool in pools.items()}


def _keepers(context: Context, fleet: Mapping[str, HostState], pool: str, slots: Mapping[str, Slot]) -> list[str]:
    """Take the first in the inventory, since a run with --limit reads only so many of the others."""
    busy = {each.host for each in slots.values()}
    usable = {
        name for name, state in fleet.items() if state.pool == pool and state.host and not state.poll_state.silent
    }
    usable |= {each.name for each in peers.known(context) if each.pool == pool and each.answers}
    in_order = dict.fromkeys([*context.variables["groups"].get("gpu_nodes", []), *fleet])
    return [name for name in in_order if name in usable and name not in busy][:KEEPERS]
