"""What a rollout would do to each pool, as data, as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils.basics import serial
from ...module_utils.basics.findings import some
from ...module_utils.pools.status import Revision
from ...module_utils.updates.model import Update
from . import table

FORMAT = 1


@dataclass(frozen=True)
class NodePlan:
    host: str
    change: str
    blocked_by: list[str]
    update: Update | None = None


@dataclass(frozen=True)
class PoolPlan:
    name: str
    before: Revision | None
    active: Revision
    pending: Revision | None
    revisions: list[Revision]
    size: int
    max_unavailable: int
    out_of_service: list[str]
    reboots: list[NodePlan]
    """In the order of their turns, as things stand. The first is the canary."""
    without_reboot: dict[str, list[str]]
    stranded: list[str] = field(default_factory=list)
    up_to_date: list[str] = field(default_factory=list)
    """The hosts that were asked for OS updates, and have none."""

    @property
    def headline(self) -> str:
        now = f"revision {self.active.number}, {self.active.configuration}"
        if not self.before:
            return f"would be created with {now}"
        if self.before.number == self.active.number:
            return f"stays on {now}"
        return f"would go from revision {self.before.number}, {self.before.configuration}, to {now}"

    @property
    def updates(self) -> list[tuple[list[str], list[str]]]:
        """Each different update as lines of text, with the hosts that take it."""
        alike: dict[tuple[str, ...], list[str]] = {}
        for each in self.reboots:
            if each.update:
                alike.setdefault(tuple(_lines(each.update)), []).append(each.host)
        return [(hosts, list(lines)) for lines, hosts in alike.items()]

    @property
    def tally(self) -> str:
        out = f" Out of service now: {some(self.out_of_service)}." if self.out_of_service else ""
        none = f" No updates were found for {some(self.up_to_date)}." if self.up_to_date else ""
        return f"{len(self.reboots)} of {self.size} nodes would reboot, {self.max_unavailable} at a time.{out}{none}"


def render(plans: Sequence[PoolPlan]) -> str:
    return "\n\n".join(part for plan in plans for part in _parts(plan))


def to_json(plans: Sequence[PoolPlan]) -> str:
    return json.dumps({"format": FORMAT, "pools": serial.dump(list(plans))}, indent=2) + "\n"


def _lines(update: Update) -> list[str]:
    how = "booted once on trial" if update.trial else "with no trial boot"
    return [
        f"kernel {update.kernel}, {how}" if update.kernel else "the kernel stays",
        *(
            f"{name} {update.before[name]} -> {version}" if name in update.before else f"{name} {version} (new)"
            for name, version in sorted(update.packages.items())
        ),
        *(f"{name} (removed)" for name in update.removals),
    ]


def _parts(plan: PoolPlan) -> list[str]:
    history = [
        f"  {each.number}: {each.configuration}" + (" (bad)" if each.bad else " (pending)" * (each == plan.pending))
        for each in plan.revisions
        if each != plan.active
    ]
    heading = [f"Pool {plan.name} {plan.headline}.", plan.tally, *(["Other revisions:", *history] if history else [])]
    rows = [
        {
            "turn": f"{turn} (canary)" if turn == 1 else str(turn),
            "host": each.host,
            "would": each.change,
            "blocked_by": "; ".join(each.blocked_by) or "-",
        }
        for turn, each in enumerate(plan.reboots, 1)
    ]
    alike: dict[str, list[str]] = {}
    for host, changes in plan.without_reboot.items():
        alike.setdefault(some(changes), []).append(host)
    return [
        "\n".join(heading),
        *([table.render(("turn", "host", "would", "blocked_by"), rows)] if rows else []),
        *("\n  ".join([f"Updates of {some(hosts, len(hosts))}:", *lines]) for hosts, lines in plan.updates),
        *(f"{some(hosts)}, without maintenance: {changes}." for changes, hosts in alike.items()),
    ]
