"""The hosts of a run's pools that the run leaves out. Without a cluster, only their own records speak for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.maintenance.host_status import HostStatus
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
    in_maintenance: bool = False
    sick: bool = False
    """Whether it counts for the circuit breaker."""
    answers: bool = False
    kept_slots: dict[str, Any] = field(default_factory=dict)


def is_out(host_status: HostStatus) -> bool:
    drained = host_status.slurm and host_status.slurm.cordoned
    return bool(drained or host_status.queue.parked or (host_status.operation and host_status.operation.is_out))


def is_member_out(state: HostState, node: Node | None) -> bool:
    """Slurm takes a node out as soon as it asks for a reboot, so Kubernetes has the say where there are both."""
    return node.is_out if node else not state.host or state.poll_state.silent or is_out(state.host_status)


def known(context: Context) -> Iterator[Peer]:
    answers = {each["name"]: each for each in context.variables.get(PEERS, {}).get("results", []) if "name" in each}
    for name, pool in context.registered(CHECK).get("absent", {}).items():
        yield serial.load(Peer, {**answers.get(name, {}), "name": name, "pool": pool})


def pools(context: Context, fleet: Mapping[str, HostState]) -> Pools:
    """Open the run's pools, with every copy that the run knows of."""
    remembered = context.registered(ROUND).get("pools", {}).values()
    copies = [
        *(state.host_status.pool for state in fleet.values()),
        *(peer.copy for peer in known(context)),
        *(serial.load(PoolStatus, each) for each in remembered),
    ]
    return Pools(context.cluster, copies, context.apply)
