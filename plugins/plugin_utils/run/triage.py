"""Which of a run's hosts are to be quarantined, and in which pools the circuit breaker forbids it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding, finding
from ...module_utils.health.assess import Health
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.quarantine import Quarantine
from ..cluster import quarantine_condition
from ..cluster.nodes import Node
from ..maintenance import breaker, ladder
from . import census, peers
from .context import Context
from .membership import by_pool, nodes_of, only_finishes
from .state import HostState


@dataclass
class Triage:
    to_quarantine: list[str] = field(default_factory=list)
    halted: list[str] = field(default_factory=list)
    """The hosts of the pools whose breaker has tripped."""
    findings: dict[str, Finding] = field(default_factory=dict)


def causes(state: HostState) -> list[Finding]:
    """Judge by the survey. A health check that failed has found nothing."""
    read = state.plans.get("health", {})
    health = serial.load(Health, read) if "healthy" in read else state.health
    return ladder.causes(health.findings if health else [], state.host_status, state.waivers)


def is_newly_sick(state: HostState) -> bool:
    is_settled = state.host and not state.stopped and not state.host_status.booting
    return bool(is_settled and ladder.calls_for_quarantine(causes(state), state.host_status))


def is_at_stake(state: HostState) -> bool:
    """Tell whether the breaker decides what becomes of the host."""
    case = state.host_status.queue.quarantine
    return state.policy.repair and (is_newly_sick(state) or bool(case and case.can_climb and not case.requested_mode))


def is_recently_quarantined(status: HostStatus) -> bool:
    return bool(status.queue.quarantine and breaker.is_recent(status.queue.quarantine.since, time.time()))


def obstacle(context: Context, state: HostState, node: Node | None) -> Finding | None:
    if not (vetoes := census.vetoes(context, state, node, state.policy.repair_mode)):
        return None
    remedy = "Change what is named; docs/reboots.md lists the guards."
    return finding("request_ignored", f"It is sick, and not quarantined, because {'; '.join(vetoes)}.", remedy=remedy)


def of(context: Context, fleet: Mapping[str, HostState]) -> Triage:
    result = Triage()
    if not any(state.policy.repair for state in fleet.values()) or only_finishes(fleet):
        return result
    nodes = nodes_of(context.nodes(), fleet)
    outsiders = census.outsiders(context, context.nodes(), nodes)
    for pool, members in by_pool(fleet).items():
        new = [name for name, state in members.items() if state.policy.repair and is_newly_sick(state)]
        barred = {name: cause for name in new if (cause := obstacle(context, fleet[name], nodes.get(name)))}
        new = [name for name in new if name not in barred]
        sick = {*new, *(name for name, state in members.items() if is_recently_quarantined(state.host_status))}
        sick |= _sick_elsewhere(context, pool, fleet, nodes)
        size = len(members) + sum(each.pool == pool for each in outsiders)
        result.findings |= barred
        if tripped := breaker.tripped(pool, sick, size, next(iter(members.values())).policy.repair_max_sick):
            result.halted += members
            result.findings |= {name: tripped for name in members.keys() - barred.keys() if is_at_stake(fleet[name])}
        else:
            result.to_quarantine += new
    return result


def forecast(state: HostState, opens: bool, is_halted: bool = False, on_request: bool = False) -> str:
    """Say what a run that may repair would do with the host, or "" for nothing."""
    status, policy = state.host_status, state.policy
    stored = status.queue.quarantine
    if not (stored or opens) or status.queue.parked:
        return ""
    if state.operation and state.operation.is_in_maintenance:
        return f"finish its operation to {state.operation.reason}"
    is_new = not stored or ladder.is_replaced(stored, status.gpu_history) or (on_request and not stored.can_climb)
    case = stored if stored and not is_new else Quarantine("", int(time.time()))
    case = replace(case, requested_mode=policy.repair_mode) if on_request else case
    case = ladder.reviewed(case, causes(state), status.gpu_history, policy.repair_attempts)
    if not case.is_sick and not case.needs_replacement:
        return "check it, and end its quarantine if it passes"
    begin = "keep it in quarantine" if stored else "quarantine it"
    if case.can_climb and not (case.requested_mode or (policy.repair and not is_halted)):
        return f"{begin} for {ladder.summary(case)}"
    return f"{begin} for {ladder.summary(case)}, and {ladder.step_of(case)}"


def _sick_elsewhere(context: Context, pool: str, fleet: Mapping[str, HostState], own: Mapping[str, Node]) -> set[str]:
    """Count those that were read, and take the Nodes' word for the hosts that were not or that do not answer."""
    label, now = f"{context.settings['baremetal_gpu_label_prefix']}/pool", time.time()
    answered = {node.name for name, node in own.items() if fleet[name].host}
    return {peer.name for peer in peers.known(context) if peer.pool == pool and peer.sick} | {
        node.host_name or node.name
        for node in context.nodes()
        if node.name not in answered and node.labels.get(label) == pool
        if breaker.is_recent(quarantine_condition.since(node), now)
    }
