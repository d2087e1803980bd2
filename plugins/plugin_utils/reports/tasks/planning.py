"""The end of plan.yml: what rollout.yml would do, worked out with the rollout's own rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial, versions
from ....module_utils.basics.codes.entry import WARNING
from ....module_utils.basics.findings import Finding, finding, some
from ....module_utils.health.assess import Health
from ....module_utils.maintenance import reboot
from ....module_utils.maintenance.operation import IMMEDIATE, RECONFIGURE, Operation
from ....module_utils.pools.status import PoolStatus
from ...cluster import nodes, pods
from ...cluster.nodes import Node, Nodes
from ...maintenance import intake, slots
from ...maintenance.slots import Member
from ...pools import rollouts, workloads
from ...pools.tasks import rollout
from ...run import applying, census, gpu_settings, peers, triage
from ...run.components import PACKAGES
from ...run.context import Context
from ...run.membership import by_pool, nodes_of
from ...run.state import POOLS, HostState
from ...settings import schedules
from .. import fleet_health, html, pool_plan
from ..pool_plan import NodePlan, PoolPlan
from . import summary


def report(context: Context) -> dict[str, Any]:
    fleet, resolved = context.fleet(), context.registered(POOLS)
    planner = Planner(context, fleet)
    statuses = {name: serial.load(PoolStatus, each) for name, each in resolved["pools"].items()}
    plans = [planner.pool(statuses[name], members) for name, members in by_pool(fleet).items() if name in statuses]
    plans = planner.with_stranded_workloads(plans)
    notes = [serial.load(Finding, each) for each in resolved["findings"]]
    notes += [note for status in statuses.values() if (note := rollouts.halt_note(status))]
    notes += [
        finding("selector_stranded", f"Pool {each.name}: {some(each.stranded, 20)}.") for each in plans if each.stranded
    ]
    for state in fleet.values():
        state.health = serial.load(Health, state.plans["health"]) if "health" in state.plans else None
    decided = triage.of(context, fleet)
    repairs = {
        name: triage.forecast(state, name in decided.to_quarantine, name in decided.halted)
        for name, state in fleet.items()
    }
    for name, cause in decided.findings.items():
        fleet[name].findings.append(replace(cause, severity=WARNING))
    result = summary.verdict(context, fleet, notes)
    parts = [pool_plan.render(plans), summary.repair_lines(repairs, "reconcile.yml"), result.get("report")]
    text = "\n\n".join(filter(None, parts))
    if folder := context.settings["gpu_health_report_dir"]:
        health = fleet_health.Report([_health(name, state) for name, state in fleet.items()], notes)
        pages = {"gpu-plan.json": pool_plan.to_json(plans), "gpu-plan.html": html.render(health, plans)}
        text += f"\n\n{summary.write_reports(folder, pages)}"
    return {**result, "report": text}


class Planner:
    def __init__(self, context: Context, fleet: Mapping[str, HostState]) -> None:
        self.context, self.fleet, cluster = context, fleet, context.cluster
        self.prefix = context.settings["baremetal_gpu_label_prefix"]
        self.known = Nodes.of(cluster) if cluster else Nodes([])
        self.nodes = nodes_of(self.known, fleet)
        self.stored = peers.pools(context, fleet)
        for state in fleet.values():
            if state.host and not state.stopped:
                for name in PACKAGES:
                    applying.note_versions(state, name, state.plans[name])
                applying.note_staged(state, state.plans[gpu_settings.NAME])
        self.jobs = census.pod_jobs(context, fleet, self.nodes, len(self.known), fresh=True)
        self.outsiders = census.outsiders(context, self.known, self.nodes)

    def pool(self, status: PoolStatus, members: Mapping[str, HostState]) -> PoolPlan:
        before, out = self.stored.get(status.name), self._out(status.name, members)
        changes, blockers, queue = {}, {}, []
        for name, state in members.items():
            request = rollout.request_for(self.context, state, self.nodes.get(name), "")
            changes[name] = intake.changes(request, state.host_status) if request else ""
            if request and state.host:
                blockers[name] = self._blockers(name, state, request.mode)
                operation = Operation("", RECONFIGURE, "", "", mode=request.mode)
                node = self.nodes.get(name)
                plane = bool(node and node.is_control_plane)
                queue.append(Member(name, status.name, name, False, plane, 0, operation, not blockers[name]))
        policy = next(iter(members.values())).policy
        most = slots.limit(policy.max_unavailable, len(out))
        taken = sorted(name for name, is_out in out.items() if is_out)
        no_slot = [f"no free slot, with {some(taken)} out"] if len(taken) >= most else []
        return PoolPlan(
            status.name,
            before.revision(before.active) if before else None,
            status.revision(status.active),
            status.revision(status.pending) if status.pending else None,
            status.revisions,
            len(out),
            most,
            taken,
            [
                NodePlan(
                    each.host,
                    changes[each.host],
                    blockers[each.host] + ([] if out[each.host] else no_slot),
                    members[each.host].update if members[each.host].update.has_work else None,
                )
                for each in slots.in_order(queue)
            ],
            {name: found for name, state in members.items() if not changes[name] and (found := _at_once(state))},
            up_to_date=[name for name, state in members.items() if _is_up_to_date(state)],
        )

    def with_stranded_workloads(self, plans: list[PoolPlan]) -> list[PoolPlan]:
        cluster, staged = self.context.cluster, {}
        for name, node in self.nodes.items():
            staged[node.name] = self.fleet[name].host_status.driver.staged
        keys = {f"{self.prefix}/driver-version": nodes.label_value, f"{self.prefix}/driver-branch": _branch}
        now = {key: {node.labels[key] for node in self.known if key in node.labels} for key in keys}
        afterwards = {
            key: {
                spell(staged[node.name]) if staged.get(node.name) else node.labels.get(key, "") for node in self.known
            }
            for key, spell in keys.items()
        }
        found = list(workloads.stranded(cluster, now, afterwards)) if cluster else []

        def of_pool(plan: PoolPlan) -> list[str]:
            labels = (self.nodes[each.host].labels for each in plan.reboots if each.host in self.nodes)
            leaving = {each[key] for each in labels for key in keys if key in each}
            return [f"{name} ({some(sorted(values))})" for name, values in found if values & leaving]

        return [replace(plan, stranded=of_pool(plan)) for plan in plans]

    def _out(self, pool: str, members: Mapping[str, HostState]) -> dict[str, bool]:
        """Tell for each of the pool's nodes, in this run or not, whether it is out of service."""
        hosts = {node.name: node.host_name for node in self.known}
        return {
            **{hosts.get(each.key) or each.key: each.out for each in self.outsiders if each.pool == pool},
            **{name: peers.is_member_out(state, self.nodes.get(name)) for name, state in members.items()},
        }

    def _blockers(self, name: str, state: HostState, mode: str) -> list[str]:
        node: Node | None = self.nodes.get(name)
        policy, slurm = state.policy, state.host_status.slurm
        found = census.vetoes(self.context, state, node, mode)
        if state.host:
            jobs = [
                *map(pods.describe, self.jobs.get(name, [])),
                *(slurm.jobs.values() if slurm else ()),
                *reboot.jobs(state.host, census.permission(state, node, mode)),
            ]
            found += [some(jobs)] if jobs and mode != IMMEDIATE else []
        found += [f"Slurm cannot be asked: {slurm.problem}"] if slurm and slurm.problem else []
        found += [f"it is parked: {state.host_status.queue.parked}"] if state.host_status.queue.parked else []
        found += ["it is in quarantine"] if state.host_status.queue.quarantine else []
        return found + ([] if schedules.is_open(policy.windows, policy.timezone) else ["no maintenance window is open"])


def _branch(version: str) -> str:
    return str(versions.branch(version))


def _is_up_to_date(state: HostState) -> bool:
    return state.update_policy.is_on and not (state.stopped or state.fault or state.update.has_work)


def _at_once(state: HostState) -> list[str]:
    """Return the changes that need no maintenance."""
    plans = (state.plans.get(name, {}) for name in (*PACKAGES, gpu_settings.NAME))
    return [change for plan in plans for change in plan.get("changes", [])]


def _health(name: str, state: HostState) -> fleet_health.HostReport:
    health = state.health
    return fleet_health.host_report(name, state.host, health, state.findings + (health.findings if health else []))
