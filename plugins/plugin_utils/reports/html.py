"""The reports as pages that need no script and no network."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from ...module_utils.basics.finding_table import TABLE
from ...module_utils.basics.findings import some
from . import fleet_status, status_text, verification
from .fleet_health import HEALTHY, SICK, UNREACHABLE, WARNING, Report
from .pool_plan import PoolPlan
from .terminal import gpu_summary

WORST_FIRST = (SICK, UNREACHABLE, WARNING, HEALTHY)


# The timeline's width in pixels, the room for names beside it, and the height that its rows share.
WIDTH, NAMES, HEIGHT = 900, 130, 300
TALLEST_ROW, LOWEST_NAMED_ROW, TICKS = 20, 12, 4


def render_status(report: fleet_status.Report) -> str:
    views = {"facts": status_text.facts, "repairs": status_text.repairs, "age": status_text.age, "chart": _chart}
    return _page("status.html.j2", report=report, **views)


def render(report: Report, plans: Sequence[PoolPlan] = ()) -> str:
    hosts = sorted(report.hosts, key=lambda host: WORST_FIRST.index(host.state))
    verdicts = verification.of_report(report)
    tests = {
        "verdicts": verdicts,
        "rows": verification.rows,
        "columns": verification.COLUMNS[1:],
        "units": verification.UNITS,
    }
    return _page("page.html.j2", report=report, hosts=hosts, plans=plans, table=TABLE, **tests)


def _page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"some": some, "gpu_summary": gpu_summary, "time": _time}
    return environment.get_template(template).render(**values) + "\n"


def _chart(pool: fleet_status.PoolReport, now: int) -> dict[str, Any] | None:
    """Lay the timeline out. It ends with the last outage, so that a finished rollout fills it."""
    if not (rows := pool.timeline(now)):
        return None
    first = rows[0][1][0].began
    span = max(60, *((each.ended or now) - first for _node, outages in rows for each in outages))
    height = min(TALLEST_ROW, HEIGHT / len(rows))

    def place(at: float) -> float:
        return round(NAMES + (at - first) / span * (WIDTH - NAMES), 1)

    bars = [
        {
            "x": place(each.began),
            "y": round(number * height, 1),
            "width": max(2, round(place(each.ended or now) - place(each.began), 1)),
            "kind": "parked" if each.trouble else "serving" if each.ended else "maintenance",
            "title": f"{node.host}: {each.reason}, {status_text.age(each.began, each.ended or now)}. {each.trouble}",
        }
        for number, (node, outages) in enumerate(rows)
        for each in outages
    ]
    layout = "%b %d %H:%M" if span >= 60 * TICKS else "%H:%M:%S"
    times = [first + span * tick // TICKS for tick in range(TICKS + 1)]
    return {
        "bars": bars,
        "names": [node.host for node, _outages in rows] if height >= LOWEST_NAMED_ROW else [],
        "ticks": [(place(at), datetime.fromtimestamp(at, UTC).strftime(layout)) for at in times],
        "row": height,
        "height": round(height * len(rows)),
        "width": WIDTH,
    }


def _time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
