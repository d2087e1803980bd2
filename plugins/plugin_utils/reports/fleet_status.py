"""Where a fleet stands, as data. Every format of status.yml is a view of this."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ...module_utils.maintenance.outages import Outage
from ...module_utils.pools.status import Revision, Rollout
from ...module_utils.repair.history import Attempt

FORMAT = 1
# The most urgent first.
PARKED, QUARANTINED, SICK, UNREACHABLE, MAINTENANCE, OUT, WAITING, STAGED, SERVING = STATES = (
    "parked",
    "quarantined",
    "sick",
    "unreachable",
    "maintenance",
    "out",
    "waiting",
    "staged",
    "serving",
)
WEEK = 7 * 24 * 3600


@dataclass(frozen=True)
class Position:
    state: str
    phase: str = ""
    since: int = 0
    reason: str = ""
    waiting_for: str = ""
    advice: str = ""
    command: str = ""
    """What would move it on. It is blank while a run is at work on it."""


@dataclass(frozen=True)
class Verification:
    status: str
    level: str
    at: int


@dataclass(frozen=True)
class NodeStatus:
    host: str
    position: Position
    node: str = ""
    gpus: int = 0
    driver: str = ""
    toolkit: str = ""
    up_to_date: bool = False
    verification: Verification | None = None
    repairs: list[Attempt] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)


@dataclass(frozen=True)
class PoolReport:
    name: str
    nodes: list[NodeStatus]
    desired: Revision | None = None
    pending: Revision | None = None
    rollout: Rollout | None = None
    driven_by: list[str] = field(default_factory=list)
    reconciled_at: int = 0

    @property
    def up_to_date(self) -> int:
        return sum(each.up_to_date for each in self.nodes)

    @property
    def running(self) -> dict[str, int]:
        named = (f"driver {each.driver}, toolkit {each.toolkit or 'none'}" for each in self.nodes if each.driver)
        return dict(Counter(named).most_common())

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(each.position.state for each in self.nodes)
        return {state: counted[state] for state in STATES}

    @property
    def not_serving(self) -> list[NodeStatus]:
        listed = (each for each in self.nodes if each.position.state != SERVING)
        return sorted(listed, key=lambda each: STATES.index(each.position.state))

    @property
    def progressed_at(self) -> int:
        """When its rollout last began, or took a node out or gave one back."""
        if not self.rollout:
            return 0
        own = (one for each in self.nodes for one in each.outages if one.rollout == self.rollout.id)
        return max([self.rollout.since, *(max(each.began, each.ended) for each in own)])

    def timeline(self, now: int) -> list[tuple[NodeStatus, list[Outage]]]:
        """List the outages of its latest rollout and of the last week, by the first of each node."""

        def counts(outage: Outage) -> bool:
            return (outage.ended or now) > now - WEEK or bool(self.rollout and outage.rollout == self.rollout.id)

        rows = [(each, listed) for each in self.nodes if (listed := list(filter(counts, each.outages)))]
        return sorted(rows, key=lambda row: row[1][0].began)

    def gpu_hours(self, now: int, only_rollout: bool = False) -> float:
        rollout = self.rollout.id if self.rollout else None
        seconds = sum(
            node.gpus * max(0, (each.ended or now) - each.began)
            for node, outages in self.timeline(now)
            for each in outages
            if not only_rollout or each.rollout == rollout
        )
        return round(seconds / 3600, 2)


@dataclass(frozen=True)
class Report:
    at: int
    pools: list[PoolReport]
    findings: list[Finding] = field(default_factory=list)
    """What kept the report from being whole."""


def to_json(report: Report) -> str:
    def figures(pool: PoolReport) -> dict[str, object]:
        hours = {"gpu_hours": pool.gpu_hours(report.at), "rollout_gpu_hours": pool.gpu_hours(report.at, True)}
        return {"up_to_date": pool.up_to_date, "running": pool.running, "counts": pool.counts, **hours}

    pools = [serial.dump(each) | figures(each) for each in report.pools]
    return json.dumps({"format": FORMAT, **serial.dump(report), "pools": pools}, indent=2) + "\n"
