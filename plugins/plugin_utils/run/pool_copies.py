"""A host's pool as the run knows it, and the copy of it in the host's record."""

from __future__ import annotations

from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.versions import VersionRequest, numbers, upstream
from ...module_utils.pools.status import PoolStatus, Revision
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
    return {"changed": True, "changes": ["store a copy of its pool"]}


def is_up_to_date(state: HostState, pool: PoolStatus) -> bool:
    status, operation = state.host_status, state.operation
    is_queued = any(each.rollout for each in status.queue.requests)
    is_changing = operation and operation.ticket and operation.is_in_maintenance
    return revision_of(state, pool) == pool.active and not (status.awaits_rollout or is_queued or is_changing)


def revision_of(state: HostState, pool: PoolStatus | None) -> int:
    loaded = state.host.loaded if state.host else None
    fitting = [
        each.number
        for each in (pool.revisions if pool and loaded else ())
        if VersionRequest(each.configuration.driver).admits(state.loaded_package or "")
        and loaded
        and each.configuration.flavour == loaded.flavour
        and pool
        and _has_toolkit_of(each, state, pool)
    ]
    return pool.active if pool and pool.active in fitting else next(iter(fitting), 0)


def _has_toolkit_of(revision: Revision, state: HostState, pool: PoolStatus) -> bool:
    """A host keeps a toolkit that is newer than the one which the pool chose for itself."""
    own, wanted = state.host_status.toolkit, revision.configuration.toolkit
    may_be_newer = not pool.spec.toolkit and revision.number == pool.active and not own.staged
    return VersionRequest(wanted).admits(own.active) or (
        may_be_newer and numbers(upstream(own.active)) > numbers(wanted)
    )
