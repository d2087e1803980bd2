"""Finding the hosts of a run's pools that the run leaves out, and reading their records."""

from __future__ import annotations

from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal
from ....module_utils.health.assess import Health
from ....module_utils.maintenance.host_status import HostStatus
from ...maintenance import ladder
from ...run import options, triage
from ...run.context import Context
from ...run.peers import is_out
from ...run.state import CHECK, aliases
from ...settings.variables import Settings

# They are read one after another.
MOST_READ = 64


def find_peers(context: Context) -> dict[str, Any]:
    in_run, hostvars = set(context.variables["ansible_play_hosts_all"]), context.variables["hostvars"]
    others = [name for name in context.variables["groups"].get("gpu_nodes", []) if name not in in_run]
    states = context.states()
    pools = {state.pool for state in states.values()}
    named = {name: Settings(hostvars[name], None)["gpu_node_pool_name"] for name in others}
    absent = {name: pool for name, pool in named.items() if pool in pools}
    # The circuit breaker must know whether the others are sick too, which no Node tells.
    with_health = any(map(triage.is_at_stake, states.values()))
    to_read = [] if context.has_cluster and not with_health else list(absent)[:MOST_READ]
    return {"absent": absent, "to_read": to_read, "with_health": with_health, "aliases": aliases(states)}


def read_peer(context: Context, name: str) -> dict[str, Any]:
    """Read the peer that this task is delegated to. One that does not answer counts as out of service."""
    try:
        host_status = serial.load(HostStatus, context.remote.call("host_operation", {})["host_status"])
    except Refusal:
        return {"name": name, "out": True}
    kept = {"answers": True, "kept_slots": host_status.kept_slots}
    at_work = {"in_maintenance": bool(host_status.operation and host_status.operation.is_in_maintenance)}
    sick = {"sick": context.registered(CHECK)["with_health"] and _is_sick(context, name, host_status)}
    return {"name": name, "out": is_out(host_status), "copy": serial.dump(host_status.pool), **kept, **at_work, **sick}


def _is_sick(context: Context, name: str, status: HostStatus) -> bool:
    """Judge the peer by its own variables, and write nothing on it."""
    if status.queue.quarantine or status.booting:
        return triage.is_recently_quarantined(status)
    own = Context(context.remote, context.variables["hostvars"][name], context.play)
    own.settings = Settings(own.variables, None)
    try:
        health = serial.load(Health, context.remote.call("gpu_health_info", options.health(own)))
    except Refusal:
        return False
    return ladder.calls_for_quarantine(ladder.causes(health.findings, status, options.waivers(own)), status)
