"""The fleet's health as one page that needs no script and no network."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from ...module_utils.basics.finding_table import TABLE
from ...module_utils.basics.findings import some
from . import verification
from .fleet_health import HEALTHY, SICK, UNREACHABLE, WARNING, Report
from .pool_plan import PoolPlan
from .terminal import gpu_summary

WORST_FIRST = (SICK, UNREACHABLE, WARNING, HEALTHY)


def render(report: Report, plans: Sequence[PoolPlan] = ()) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"some": some, "gpu_summary": gpu_summary, "time": _time}
    page = environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))
    hosts = sorted(report.hosts, key=lambda host: WORST_FIRST.index(host.state))
    verdicts = verification.of_report(report)
    tests = {
        "verdicts": verdicts,
        "rows": verification.rows,
        "columns": verification.COLUMNS[1:],
        "units": verification.UNITS,
    }
    return page.render(report=report, hosts=hosts, plans=plans, table=TABLE, **tests) + "\n"


def _time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
