"""A host's pool as the run knows it, and the copy of it in the host's record."""

from __future__ import annotations

from typing import Any

from ...module_utils.basics import serial
from ...module_utils.pools.status import PoolStatus
from . import options
from .context import Context
from .state import POOLS, ROUND, HostState


def status_of(context: Context, state: HostState) -> PoolStatus | None:
    found = (context.registered(each).get("pools", {}).get(state.pool) for each in (POOLS, ROUND))
    return max((serial.load(PoolStatus, each) for each in found if each), key=lambda each: each.rank, default=None)


def join(context: Context, state: HostState) -> dict[str, Any]:
    """Give the host its copy of the pool."""
    status, own = status_of(context, state), state.host_status.pool
    if not status or status == own or (own and own.uid == status.uid and own.rank > status.rank):
        return {}
    if context.apply:
        options.remote_host(context, state).tell("join", pool=status)
    return {"changed": True}
