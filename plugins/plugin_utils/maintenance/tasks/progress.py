"""Saying what a round's hosts wait for. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ....module_utils.basics.findings import Finding, finding, some
from ....module_utils.maintenance.operation import VERIFY
from ...cluster import pods
from ...cluster.api import timestamp
from ...cluster.pods import Pod
from ...run.state import HostState
from ..planner import Round
from ..waits import Wait

MOST_LINES = 10


def describe(plan: Round, fleet: Mapping[str, HostState], pod_jobs: Mapping[str, list[Pod]]) -> str:
    with_slots = {each.host for each in plan.slots.values()}
    groups: dict[tuple[str, str], list[str]] = {}
    for name, wait in plan.waiting.items():
        operation = fleet[name].operation
        if operation and name in with_slots and fleet[name].poll_state.ready and name in plan.orders:
            groups.setdefault(("about to start", ""), []).append(name)
        elif wait:
            where = f"({operation.phase}) " if operation and operation.is_in_maintenance else ""
            groups.setdefault((f"{where}waiting for {blocker(wait, pod_jobs.get(name))}", wait.remedy), []).append(name)
    lines, said = [], {""}
    for (text, remedy), names in sorted(groups.items())[:MOST_LINES]:
        lines += [f"  {some(names)}: {text}", *([] if remedy in said else [f"    {remedy}"])]
        said.add(remedy)
    return "\n".join(
        [f"Maintenance: {_done(plan, fleet)}, {len(plan.waiting)} unfinished{_tally(plan, fleet)}.", *lines]
    )


def news(text: str, earlier: str, plan: Round, fleet: Mapping[str, HostState]) -> str:
    """Return the counts, the hosts that have just finished, and only those other lines that are new."""
    (counts, *lines), said = text.split("\n"), set(earlier.split("\n"))
    ended: dict[str, list[str]] = {}
    for name in plan.finished:
        state = fleet[name]
        if state.was_out:
            is_out = state.stopped or (state.operation and state.operation.is_out)
            ended.setdefault("stays out of service" if is_out else "back in service", []).append(name)
    finished = [f"  {some(names)}: {how}" for how, names in ended.items()]
    return "\n".join([counts, *finished, *(line for line in lines if line not in said)])


def _tally(plan: Round, fleet: Mapping[str, HostState]) -> str:
    def kind(name: str, wait: Wait | None) -> str:
        if (operation := fleet[name].operation) and operation.is_in_maintenance:
            return "in maintenance"
        return "held up" if wait and wait.patient and not wait.ready else "queued"

    counted = Counter(kind(name, wait) for name, wait in plan.waiting.items())
    return f" ({', '.join(f'{count} {each}' for each, count in sorted(counted.items()))})" if counted else ""


def _done(plan: Round, fleet: Mapping[str, HostState]) -> str:
    finished = [state for name, state in fleet.items() if name not in plan.waiting]
    rebooted, tested = sum(each.rebooted for each in finished), sum(bool(each.verdict) for each in finished)
    purposes = {operation.purpose for name in plan.waiting if (operation := fleet[name].operation)}
    has_tests = tested or purposes or any(each.test or each.host_status.queue.test for each in fleet.values())
    return f"{tested} tested" if has_tests and purposes <= {VERIFY} and not rebooted else f"{rebooted} rebooted"


def left_waiting(
    plan: Round, fleet: Mapping[str, HostState], pod_jobs: Mapping[str, list[Pod]]
) -> dict[str, list[Finding]]:
    return {
        name: [
            _left_waiting(fleet[name], wait or Wait("its turn"), pod_jobs.get(name)),
            *pods.unreadable_claims(pod_jobs.get(name, [])),
        ]
        for name, wait in plan.waiting.items()
    }


def _left_waiting(state: HostState, wait: Wait, pod_jobs: list[Pod] | None) -> Finding:
    since = f" since {timestamp(state.operation.requested)}" if state.operation else ""
    cordoned = " It is cordoned." if state.operation and state.operation.is_out else ""
    evidence = f"It has been waiting{since}, now for {blocker(wait, pod_jobs)}.{cordoned}"
    is_busy = not state.poll_state.ready and (pod_jobs or state.has_jobs_of_its_own)
    return finding("host_busy" if is_busy else "maintenance_queued", evidence, remedy=wait.remedy)


def blocker(wait: Wait, pod_jobs: list[Pod] | None) -> str:
    """A host is not polled while it has pods, so the round's own list of them is the newer one."""
    if not pod_jobs or not wait.on_pods:
        return wait.blocker
    return ", ".join(filter(None, [some(map(pods.describe, pod_jobs)), wait.beside_pods]))
