"""The end of verify.yml and of the role gpu_verify: the summary, the figures and the reports."""

from __future__ import annotations

from typing import Any

from ....module_utils.basics.findings import some
from ...run.context import Context
from ...run.state import POOLS
from .. import fleet_health, html, prometheus, verification
from . import summary

FORMATS = {
    "gpu-verify.json": verification.to_json,
    "gpu-verify.prom": prometheus.render_verification,
    "gpu-verify.html": html.render,
}


def report(context: Context) -> dict[str, Any]:
    fleet = context.states("ansible_play_hosts_all")
    of_cluster = summary.gather(context, fleet)
    if not context.apply:
        names = context.registered(POOLS)["to_test"]
        told = f"Would verify: {some(names, len(names))}." if names else "No host would be verified."
        return summary.tabulate(context, fleet, of_cluster, [told])
    verdicts = summary.verdicts_of(fleet)
    paragraphs = [verification.lines(verdicts, with_causes=False), verification.figures(verdicts)]
    if folder := context.settings["gpu_health_report_dir"]:
        hosts = [
            fleet_health.host_report(name, each.host, each.health, each.findings, each.verdict)
            for name, each in fleet.items()
        ]
        result = fleet_health.Report(hosts, of_cluster)
        paragraphs.append(summary.write_reports(folder, {name: render(result) for name, render in FORMATS.items()}))
    return summary.tabulate(context, fleet, of_cluster, paragraphs)
