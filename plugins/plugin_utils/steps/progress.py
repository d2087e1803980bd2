"""Saying what a round's hosts wait for. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.basics.findings import Finding, finding, some
from ..cluster.api import timestamp
from ..maintenance.rounds import Round
from .state import HostState

MOST_LINES = 10


def describe(plan: Round, fleet: Mapping[str, HostState], pod_jobs: Mapping[str, list[str]]) -> str:
    with_slots = {each.host for each in plan.slots.values()}
    groups: dict[str, list[str]] = {}
    for name, text in plan.waiting.items():
        operation = fleet[name].operation
        if operation and name in with_slots and fleet[name].attendance.ready and name in plan.orders:
            groups.setdefault("about to start", []).append(name)
        elif text:
            where = f"({operation.phase}) " if operation and operation.has_window else ""
            groups.setdefault(f"{where}waiting for {_updated(text, pod_jobs.get(name))}", []).append(name)
    lines = [f"  {some(names)}: {text}" for text, names in sorted(groups.items())[:MOST_LINES]]
    rebooted = sum(1 for name, state in fleet.items() if state.rebooted and name not in plan.waiting)
    return "\n".join([f"Maintenance: {rebooted} rebooted, {len(plan.waiting)} unfinished.", *lines])


def left_waiting(
    plan: Round, fleet: Mapping[str, HostState], pod_jobs: Mapping[str, list[str]]
) -> dict[str, list[Finding]]:
    return {name: [_left_waiting(fleet[name], text, pod_jobs.get(name))] for name, text in plan.waiting.items()}


def _left_waiting(state: HostState, text: str, pod_jobs: list[str] | None) -> Finding:
    since = f" since {timestamp(state.operation.requested)}" if state.operation else ""
    cordoned = " It is closed to new jobs." if state.operation and state.operation.is_out else ""
    evidence = f"It has been waiting{since}, now for {_updated(text, pod_jobs)}.{cordoned}"
    is_busy = not state.attendance.ready and (pod_jobs or state.has_jobs_of_its_own)
    return finding("host_busy" if is_busy else "maintenance_queued", evidence)


def _updated(waiting_for: str, pod_jobs: list[str] | None) -> str:
    """A host is not visited while it has pods, so the round's own list of them is the newer one."""
    return some(pod_jobs) if pod_jobs and waiting_for.startswith("pod ") else waiting_for
