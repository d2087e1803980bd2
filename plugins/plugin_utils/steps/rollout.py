"""Giving one host its turn in a rollout. The play takes the hosts one at a time."""

from __future__ import annotations

import uuid
from typing import Any

from ...module_utils.basics.findings import finding, some
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import RECONFIGURE, Operation
from ...module_utils.maintenance.serve import PREPARE
from ..cluster.nodes import Nodes
from ..operator.node_marks import MIG_CONFIG
from . import host_steps, maintenance_round
from .context import Context
from .state import FLEET_VARIABLE, HostState


def hosts_out(context: Context) -> dict[str, Any]:
    """Name the hosts that an earlier run left out of service. One that does not answer may be such a host."""
    out = [
        name
        for name, state in context.fleet().items()
        if not state.host or (state.operation and state.operation.phase != phases.WAITING)
    ]
    return {"hosts_out": out}


def take_turn(context: Context, state: HostState) -> dict[str, Any]:
    staged = state.results["driver"].get("staged")
    if state.operation and state.operation.purpose == RECONFIGURE:
        return {"maintenance_due": True}
    if state.results["driver"].get("reboot_required"):
        state.findings.append(finding("reboot_required", "The host has not run a driver yet.", remedy="Run site.yml."))
    if not state.host or state.fault:
        return {}
    node = (
        Nodes.of(context.cluster).find(state.host.system) if context.cluster and (staged or state.mig_config) else None
    )
    layout = state.mig_config if node and node.labels.get(MIG_CONFIG) != state.mig_config else ""
    if not staged and not layout:
        return {}
    if blockers := state.behind or context.variables[FLEET_VARIABLE]["hosts_out"]:
        state.findings.append(finding("rollout_stopped", f"The rollout waits for {some(blockers)}."))
        return {}
    host = maintenance_round.remote_host(context, scheduler_asked=False)
    if staged:
        host.call_driver_task(PREPARE)
    state.node_name = node.name if node else ""
    state.operation = Operation(
        uuid.uuid4().hex,
        RECONFIGURE,
        f"change to driver {staged}" if staged else f"change to MIG layout {layout}",
        host.observe().system.boot_id,
        driver=staged or state.driver_package,
        changes_driver=bool(staged),
        mig_config=layout,
        known_faults=[each.code for each in host.faults()],
        served_gpus=bool(node and node.allocatable_gpus),
    )
    return {"maintenance_due": True}


def note_failures_ahead(context: Context, state: HostState) -> None:
    """Each host looks only at the one before it, which passes on what it saw."""
    order = context.variables["ansible_play_hosts_all"]
    place = order.index(context.host_name)
    ahead = HostState.registered(context.variables["hostvars"][order[place - 1]], context.playbook) if place else None
    if ahead:
        state.behind = ahead.behind or ([order[place - 1]] if ahead.had_window and ahead.fault else [])


def look_again(context: Context, state: HostState) -> dict[str, Any]:
    """After a window, replace what was known from before it, and start what the new driver needs."""
    if state.had_window and context.apply and not state.fault:
        state.findings = [each for each in state.findings if each.code == "host_busy"]
        return host_steps.driver_packages(context, state)
    return {}
