"""What the hosts' results mean for their pools. Each round stores that before it lets any of their slots go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from ....module_utils.maintenance.operation import RECONFIGURE
from ....module_utils.maintenance.request_queue import Result
from ....module_utils.pools.status import PoolStatus
from ...basics.parsers import share_of
from ...pools import rollouts
from ...run import peers
from ...run.context import Context
from ...run.membership import by_pool
from ...run.state import HostState
from ..slots import Member


def store(context: Context, fleet: Mapping[str, HostState], others: Sequence[Member]) -> dict[str, PoolStatus]:
    pools, statuses = peers.pools(context, fleet), {}
    for name, members in by_pool(fleet).items():
        unseen = sum(1 for each in others if each.pool == name and not each.host)
        results = {host: result for host, state in members.items() if (result := _result(state))}
        tolerated = share_of(context.settings["gpu_node_pool_tolerated_failures"], len(members) + unseen)
        all_through = not unseen and all(_is_through(state) for state in members.values())
        change = partial(_follow, results=results, tolerated=tolerated, all_through=all_through)
        status = pools.get(name)
        if status and change(status) != status:
            status = pools.update(name, change)
        if status:
            statuses[name] = status
    return statuses


def _is_through(state: HostState) -> bool:
    requested = any(each.rollout for each in state.host_status.queue.requests)
    return bool(state.host) and not requested and not (state.operation and state.operation.is_in_maintenance)


def _result(state: HostState) -> Result | None:
    operation, fault = state.operation, state.fault
    if operation and operation.purpose == RECONFIGURE and fault and fault.code == "reboot_timed_out":
        return Result(operation.rollout, operation.ticket, operation.since, f"{fault.code}: {fault.evidence}")
    return rollouts.result_of(state.host_status)


def _follow(status: PoolStatus, results: Mapping[str, Result], tolerated: int, all_through: bool) -> PoolStatus:
    observed = rollouts.observe(status, results, tolerated)
    return rollouts.finish(observed) if all_through else observed
