"""Where a fleet stands, for a terminal."""

from __future__ import annotations

from collections import Counter

from ...module_utils.basics.findings import one_line, some
from ...module_utils.pools.status import FINISHED, RUNNING
from ...module_utils.repair.history import Attempt
from ..maintenance import ladder
from . import table
from .fleet_status import MAINTENANCE, WAITING, WEEK, NodeStatus, PoolReport, Report

COLUMNS = ("host", "state", "phase", "since", "waits_for", "next_step")
RESTART = "No node is queued. Run rollout.yml again with the same settings, on the hosts that it has not reached."
MOST_ROWS, MOST_REPAIRS, WIDEST = 40, 10, 90


def render(report: Report) -> str:
    parts = [part for pool in report.pools for part in _pool(pool, report.at) if part]
    return "\n\n".join([*parts, *(each.note("cluster") for each in report.findings)])


def facts(pool: PoolReport, now: int) -> dict[str, str]:
    rollout, desired = pool.rollout, pool.desired
    tests = [each.verification for each in pool.nodes if each.verification]
    results = Counter(each.status for each in tests) + Counter({"never tested": len(pool.nodes) - len(tests)})
    oldest = f"; the oldest test was {age(min(each.at for each in tests), now)} ago" if tests else ""
    found = {
        "Desired": f"revision {desired.number}, {desired.configuration}" if desired else "nothing yet; run site.yml",
        "Pending": f"revision {pool.pending.number}, {pool.pending.configuration}" if pool.pending else "",
        "Running": "; ".join(f"{count} x {versions}" for versions, count in pool.running.items()),
        "Progress": f"{pool.up_to_date} of {len(pool.nodes)} nodes are up to date: {_counted(pool.counts)}",
        "Rollout": rollout
        and f"{rollout.state}, begun {age(rollout.since, now)} ago by {rollout.started_by}; "
        f"{pool.gpu_hours(now, only_rollout=True):.1f} GPU-hours of maintenance. {rollout.because}",
        "Updates": _updates(pool),
        "Next step": RESTART if _has_nothing_queued(pool) else "",
        "Driven by": some(pool.driven_by) or "no run at present",
        "Reconciled": f"{age(pool.reconciled_at, now)} ago"
        if pool.reconciled_at
        else "no run is known; a host forgets it when it boots",
        "Verified": _counted(results) + oldest,
    }
    return {name: one_line(text) for name, text in found.items() if text}


def repairs(pool: PoolReport, now: int) -> list[str]:
    """Word those of the last week, the latest first."""
    recent = [(each.host, one) for each in pool.nodes for one in each.repairs if now - one.at < WEEK]
    return [f"{host}: {_repair(each, now)}" for host, each in sorted(recent, key=lambda row: -row[1].at)]


def age(since: int, now: int) -> str:
    minutes = max(0, now - since) // 60
    if minutes < 120:
        return f"{minutes} min" if minutes else f"{max(0, now - since)} s"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def _updates(pool: PoolReport) -> str:
    """A host cannot tell whether it lacks updates without asking its mirror."""
    rollout = pool.rollout
    if not rollout or not rollout.update_policy or rollout.state == FINISHED:
        return ""
    done = sum(any(each.rollout == rollout.id and each.ended for each in node.outages) for node in pool.nodes)
    return f"it also brings kernel or OS updates, for which {done} of {len(pool.nodes)} nodes have had a maintenance"


def _has_nothing_queued(pool: PoolReport) -> bool:
    is_idle = not (pool.driven_by or pool.counts[WAITING] or pool.counts[MAINTENANCE])
    return bool(pool.rollout and pool.rollout.state == RUNNING and is_idle)


def _pool(pool: PoolReport, now: int) -> list[str]:
    heading = [f"Pool {pool.name}", *(f"  {name + ':':<12}{text}" for name, text in facts(pool, now).items())]
    shown, left_out = pool.not_serving[:MOST_ROWS], len(pool.not_serving[MOST_ROWS:])
    rows = table.render(COLUMNS, [_row(each, now) for each in shown]) if shown else ""
    rows += f"\n... and {left_out} more; gpu_health_report_dir gives them all." if left_out else ""
    advice: dict[str, list[str]] = {}
    for each in (one for one in shown if one.position.advice):
        advice.setdefault(one_line(each.position.advice), []).append(each.host)
    repaired = repairs(pool, now)[:MOST_REPAIRS]
    return [
        "\n".join(heading),
        rows,
        "\n".join(f"{some(hosts)}: {text}" for text, hosts in advice.items()),
        "\n  ".join(["Latest repairs:", *repaired]) if repaired else "",
    ]


def _row(node: NodeStatus, now: int) -> dict[str, str]:
    own, waits_for = node.position, one_line(node.position.waiting_for)
    waits_for = waits_for if len(waits_for) <= WIDEST else f"{waits_for[: WIDEST - 4]} ..."
    phase = own.phase if own.phase != own.state else ""
    cells = (node.host, own.state, phase, own.since and age(own.since, now), waits_for, own.command)
    return {column: cell or "-" for column, cell in zip(COLUMNS, cells, strict=True)}


def _repair(attempt: Attempt, now: int) -> str:
    gpus = f" on GPU {some(attempt.gpus)}" if attempt.gpus else ""
    what = f"{ladder.NAMES.get(attempt.rung, 'parked')} for {attempt.code}{gpus}, {age(attempt.at, now)} ago"
    return f"{what}: {attempt.outcome.replace('_', ' ') or 'under way'}" if attempt.rung in ladder.NAMES else what


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)
