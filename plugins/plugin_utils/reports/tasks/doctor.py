"""The end of doctor.yml: the cluster's view, the reports and the verdict."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ....module_utils.basics.findings import Finding, Refusal
from ....module_utils.health import waivers
from ...basics.parsers import share_of
from ...maintenance import parking
from ...operator import diagnosis, dra
from ...run.context import Context
from ...run.membership import match, shared_cluster
from ...run.state import HostState
from .. import fleet_health, gpu_history, html, prometheus, table, terminal
from ..fleet_health import HostReport
from . import summary

FORMATS = {
    "gpu-health.json": fleet_health.to_json,
    "gpu-health.prom": prometheus.render,
    "gpu-health.html": html.render,
}


def report(context: Context) -> dict[str, Any]:
    fleet = context.states()
    settings, of_cluster = context.settings, []
    try:
        _add_cluster_view(context, fleet)
    except Refusal as refusal:  # The hosts' own findings are worth a report all the same.
        of_cluster.append(refusal.finding)
    summary.add_returned_cards(fleet)
    for state in fleet.values():
        if causes := parking.causes(state.host_status, state.waivers):
            state.findings = sorted([*state.findings, *causes], key=lambda each: not each.fatal)
    hosts = [
        fleet_health.host_report(name, state.host, state.health, state.findings, state.host_status.queue.verdict)
        for name, state in fleet.items()
    ]
    result = fleet_health.Report(hosts, of_cluster)
    offenders = gpu_history.offender_rows(summary.histories(fleet), int(time.time()))[: terminal.MOST_ROWS]
    listed = [f"Repeat offenders:\n{table.render(gpu_history.COLUMNS, offenders)}"] if offenders else []
    text = "\n\n".join([terminal.render(result), *listed, *summary.notes_on_settings(fleet)])
    if folder := settings["gpu_health_report_dir"]:
        pages = {name: render(result) for name, render in FORMATS.items()} | _for_slurm(fleet)
        text += f"\n\n{summary.write_reports(folder, pages)}"
    failures = _failures(hosts, of_cluster, settings["gpu_health_fail_on"], settings["gpu_health_tolerated_hosts"])
    artifact = summary.artifact(
        context.profile.report_as, {host.name: (host.state, next(iter(host.findings), None)) for host in hosts}
    )
    return {"report": text, "counts": result.counts, "failures": failures, "artifact": artifact}


def _for_slurm(fleet: Mapping[str, HostState]) -> dict[str, str]:
    nodes = [each.health.slurm for each in fleet.values() if each.health and each.health.slurm]
    blocks = [[f"# In slurm.conf: NodeName={each.node} Gres={each.gres}", *each.gres_conf] for each in nodes]
    return {"slurm-gres.conf": "".join(f"{line}\n" for block in blocks for line in block)} if nodes else {}


def _add_cluster_view(context: Context, fleet: Mapping[str, HostState]) -> None:
    cluster = shared_cluster(context, fleet)
    if not cluster:
        return
    matched, unmatched = match(cluster, fleet)
    found = dra.observe(cluster, matched.values())
    for name, state in fleet.items():
        if not state.host or not state.health:
            continue
        if node := matched.get(name):
            seen = diagnosis.symptoms(cluster, node, state.host, found[node.name])
            state.findings = diagnosis.tie(state.health, waivers.apply(seen, state.waivers), node)
        else:
            state.findings += waivers.apply([unmatched[name]], state.waivers)


def _failures(hosts: list[HostReport], of_cluster: list[Finding], level: str, tolerated: str) -> dict[str, str]:
    def codes(findings: list[Finding]) -> str:
        counted = (each for each in findings if each.fatal or (level == "warning" and not each.waived))
        return ", ".join(dict.fromkeys(each.code for each in counted if level != "never"))

    failing = {host.name: listed for host in hosts if (listed := codes(host.findings))}
    within_bounds = len(failing) <= share_of(tolerated, len(hosts))
    return {host.name: codes(of_cluster) for host in hosts if codes(of_cluster)} | ({} if within_bounds else failing)
