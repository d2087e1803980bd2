"""The tasks of status.yml. They take no lock, and write nothing on a host or in the cluster."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.basics import serial, versions
from ....module_utils.basics.findings import Finding, Refusal
from ....module_utils.host.observation import Observation
from ....module_utils.maintenance import visits
from ....module_utils.maintenance.host_status import HostStatus
from ....module_utils.maintenance.outages import Outages
from ....module_utils.maintenance.visits import Visit
from ....module_utils.pools.status import PoolStatus
from ...cluster import ledger, pods
from ...cluster.nodes import Node
from ...maintenance import slots
from ...maintenance.slots import Member, Slot
from ...maintenance.tasks.coordinate import HEARTBEAT
from ...maintenance.tasks.polling import SILENCE
from ...pools.store import Pools
from ...run import census, peers, pool_copies, survey, variable_checks
from ...run.context import Context
from ...run.membership import by_pool, nodes_of, shared_cluster
from ...run.profile import Profile
from ...run.state import HostState
from .. import fleet_status, html, notes, prometheus, status_text
from ..fleet_status import NodeStatus, PoolReport, Verification
from . import summary
from .position import Standpoint

NAME = "status"
PATIENCE = 30
STILL_POLLING = 90
"""Seconds after its latest poll for which a run is taken to be at work."""
FORMATS = {
    "gpu-status.json": fleet_status.to_json,
    "gpu-status.prom": prometheus.render_status,
    "gpu-status.html": html.render_status,
}


@dataclass(frozen=True)
class Past:
    visits: dict[str, Visit] = field(default_factory=dict)
    outages: Outages = field(default_factory=Outages)
    silence: str = ""


@dataclass
class ClusterView:
    pools: Pools
    nodes: dict[str, Node] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)
    """By host."""
    jobs: dict[str, list[pods.Pod]] = field(default_factory=dict)
    outsiders: list[Member] = field(default_factory=list)


def read(context: Context, state: HostState) -> dict[str, Any]:
    state.profile = Profile(report_as=NAME)
    variable_checks.refuse_inventory_targets(context)
    state.findings += variable_checks.warnings(context)
    survey.read_settings(context, state)
    try:
        answer = context.remote.call_within(PATIENCE, "host_operation", {"with_past": True})
    except Refusal as refusal:
        if refusal.finding.code not in SILENCE:
            raise
        state.results[NAME] = {"silence": refusal.finding.evidence}
        return {}
    state.host, state.host_status = (
        serial.load(Observation, answer["host"]),
        serial.load(HostStatus, answer["host_status"]),
    )
    state.identity = f"{state.host.system.uuid}/{state.host.system.boot_id}"
    state.results[NAME] = {name: answer[name] for name in ("visits", "outages")}
    return {}


def report(context: Context) -> dict[str, Any]:
    fleet, now = context.fleet(), int(time.time())
    trouble: list[Finding] = []
    try:
        view = _view(context, fleet)
    except Refusal as refusal:  # The hosts' own records tell most of it.
        trouble, view = [refusal.finding], ClusterView(Pools(None, [each.host_status.pool for each in fleet.values()]))
    pools = [_pool(name, members, view, now) for name, members in sorted(by_pool(fleet).items())]
    whole = fleet_status.Report(now, pools, trouble)
    text = [status_text.render(whole), *notes.grouped({name: state.findings for name, state in fleet.items()})]
    if folder := context.settings["gpu_health_report_dir"]:
        text.append(summary.write_reports(folder, {name: render(whole) for name, render in FORMATS.items()}))
    states = {each.host: each.position.state for pool in pools for each in pool.nodes}
    listed = [{"host": each.host, "state": each.position.state} for pool in pools for each in pool.not_serving]
    artifact = summary.artifact(NAME, {name: (states.get(name, "failed"), None) for name in fleet})
    return {
        "report": "\n\n".join(filter(None, text)),
        "failures": {name: state.fault.code for name, state in fleet.items() if state.fault},
        "artifact": artifact | {"attention": listed[: summary.LONGEST_ARTIFACT_LIST]},
    }


def _view(context: Context, fleet: Mapping[str, HostState]) -> ClusterView:
    if not (cluster := shared_cluster(context, fleet)):
        kept = (serial.load(Slot, slot) for each in fleet.values() for slot in each.host_status.kept_slots.values())
        return ClusterView(peers.pools(context, fleet), slots={each.host: each for each in kept})
    held = {key: serial.load(Slot, each) for key, each in ledger.read(cluster).slots.items()}
    known = context.nodes()
    nodes = nodes_of(known, fleet, {each.host: key for key, each in held.items()})
    queued = {name: node for name, node in nodes.items() if fleet[name].operation}
    jobs = census.pod_jobs(context, fleet, queued, len(known), fresh=True)
    by_host = {each.host: each for each in held.values()}
    return ClusterView(peers.pools(context, fleet), nodes, by_host, jobs, census.outsiders(context, known, nodes))


def _pool(name: str, members: Mapping[str, HostState], view: ClusterView, now: int) -> PoolReport:
    status = view.pools.get(name)
    pasts = {host: serial.load(Past, state.results.get(NAME, {})) for host, state in members.items()}
    outsiders = [each for each in view.outsiders if each.pool == name]
    out = [host for host, state in members.items() if peers.is_member_out(state, view.nodes.get(host))]
    out += [each.outside_name or each.key for each in outsiders if each.out]
    most = slots.limit(next(iter(members.values())).policy.max_unavailable, len(members) + len(outsiders))
    drivers = _drivers(name, members, pasts, view, now)

    def node(host: str, state: HostState) -> NodeStatus:
        jobs, others = list(map(pods.describe, view.jobs.get(host, []))), [each for each in out if each != host]
        own, slot = view.nodes.get(host), view.slots.get(host)
        standpoint = Standpoint(host, state, own, slot, jobs, status, others, most, bool(drivers), now)
        return _node(standpoint, status, pasts[host])

    return PoolReport(
        name,
        [node(host, state) for host, state in members.items()],
        status.revision(status.active) if status else None,
        status.revision(status.pending) if status and status.pending else None,
        status.rollout if status else None,
        drivers,
        max((visit.at for past in pasts.values() if (visit := past.visits.get(visits.RECONCILE))), default=0),
    )


def _drivers(
    pool: str, members: Mapping[str, HostState], pasts: Mapping[str, Past], view: ClusterView, now: int
) -> list[str]:
    found = [each.holder for each in view.slots.values() if each.pool == pool and each.expires > now]
    holder, told = view.pools.driver_of(pool)
    found += [holder] if holder and now - told < HEARTBEAT + STILL_POLLING else []
    if not view.nodes:  # Without a cluster, only a host that still has work to do can tell.
        polls = (pasts[host].visits.get(visits.POLL) for host, state in members.items() if state.operation)
        found += [each.by for each in polls if each and now - each.at < STILL_POLLING]
    return list(dict.fromkeys(found))


def _node(standpoint: Standpoint, pool: PoolStatus | None, past: Past) -> NodeStatus:
    state, node = standpoint.state, standpoint.node
    status, position = (
        state.host_status,
        standpoint.position(past.silence or (state.fault.evidence if state.fault else "")),
    )
    history, verdict = status.gpu_history, status.queue.verdict
    attempts = {
        each.id: each for each in (*history.attempts, *(one for card in history.cards for one in card.attempts))
    }
    return NodeStatus(
        standpoint.name,
        position,
        node.name if node else "",
        len(state.host.own_gpus) if state.host else 0,
        state.host.loaded.version if state.host and state.host.loaded else "",
        versions.upstream(status.toolkit.active),
        bool(pool and state.host and pool_copies.is_up_to_date(state, pool)),
        Verification(verdict.status, verdict.measurement.level, verdict.measurement.at) if verdict else None,
        sorted(attempts.values(), key=lambda each: each.at),
        past.outages.latest,
    )
