"""The hosts of a run's pools that the run leaves out. Without a cluster, only their own records speak for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...module_utils.basics import serial
from ...module_utils.maintenance.standing import Standing
from ...module_utils.pools.status import PoolStatus
from ..cluster.nodes import Node
from ..pools.store import Pools
from .context import Context
from .state import CHECK, PEERS, ROUND, HostState


@dataclass(frozen=True)
class Peer:
    name: str
    pool: str
    out: bool = False
    copy: PoolStatus | None = None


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
