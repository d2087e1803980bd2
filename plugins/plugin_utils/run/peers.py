"""The hosts of a run's pools that the run leaves out. Without a cluster, only their own records speak for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from ...module_utils.maintenance.standing import Standing
from ...module_utils.pools.status import PoolStatus
from ..cluster.nodes import Node
from ..pools.store import Pools
from ..settings.variables import Settings
from .context import Context
from .state import CHECK, PEERS, ROUND, HostState, aliases

# They are visited one after another.
MOST_VISITED = 64


@dataclass(frozen=True)
class Peer:
    name: str
    pool: str
    out: bool = False
    copy: PoolStatus | None = None


def find(context: Context) -> dict[str, Any]:
    in_run, hostvars = set(context.variables["ansible_play_hosts_all"]), context.variables["hostvars"]
    others = [name for name in context.variables["groups"].get("gpu_nodes", []) if name not in in_run]
    states = context.states()
    pools = {state.pool for state in states.values()}
    named = {name: Settings(hostvars[name], None)["gpu_node_pool_name"] for name in others}
    absent = {name: pool for name, pool in named.items() if pool in pools}
    visited = [] if context.has_cluster else list(absent)[:MOST_VISITED]
    return {"absent": absent, "visit": visited, "aliases": aliases(states)}


def visit(context: Context) -> dict[str, Any]:
    """Read the peer that this task is delegated to. One that does not answer counts as out of service."""
    try:
        standing = serial.load(Standing, context.remote.call("host_operation", {})["standing"])
    except Refusal:
        return {"name": context.argument, "out": True}
    return {"name": context.argument, "out": is_out(standing), "copy": serial.dump(standing.pool)}


def is_out(standing: Standing) -> bool:
    drained = standing.slurm and standing.slurm.closed
    return bool(drained or standing.agenda.parked or (standing.operation and standing.operation.is_out))


def is_member_out(state: HostState, node: Node | None) -> bool:
    """Slurm takes a node out as soon as it asks for a reboot, so Kubernetes has the say where there are both."""
    return node.is_out if node else not state.host or state.attendance.silent or is_out(state.standing)


def known(context: Context) -> Iterator[Peer]:
    answers = {each["name"]: each for each in context.variables.get(PEERS, {}).get("results", []) if "name" in each}
    for name, pool in context.registered(CHECK).get("absent", {}).items():
        yield serial.load(Peer, {**answers.get(name, {}), "name": name, "pool": pool})


def pools(context: Context, fleet: Mapping[str, HostState]) -> Pools:
    """Open the run's pools, with every copy that the run knows of."""
    remembered = context.registered(ROUND).get("pools", {}).values()
    copies = [
        *(state.standing.pool for state in fleet.values()),
        *(peer.copy for peer in known(context)),
        *(serial.load(PoolStatus, each) for each in remembered),
    ]
    return Pools(context.cluster, copies, context.apply)
