"""Finding the hosts of a run's pools that the run leaves out, and reading their records."""

from __future__ import annotations

from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal
from ....module_utils.maintenance.host_status import HostStatus
from ...run.context import Context
from ...run.peers import is_out
from ...run.state import aliases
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
    to_read = [] if context.has_cluster else list(absent)[:MOST_READ]
    return {"absent": absent, "to_read": to_read, "aliases": aliases(states)}


def read_peer(context: Context, name: str) -> dict[str, Any]:
    """Read the peer that this task is delegated to. One that does not answer counts as out of service."""
    try:
        host_status = serial.load(HostStatus, context.remote.call("host_operation", {})["host_status"])
    except Refusal:
        return {"name": name, "out": True}
    kept = {"answers": True, "kept_slots": host_status.kept_slots}
    return {"name": name, "out": is_out(host_status), "copy": serial.dump(host_status.pool), **kept}
