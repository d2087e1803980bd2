"""Resolve and store each pool's configuration."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.pools.tasks import configuration, other_hosts
from ..plugin_utils.run import pool_copies
from ..plugin_utils.run.action import TEXT, SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "declare": HostTask(configuration.declare),
        "find_peers": FleetTask(other_hosts.find_peers),
        "read_peer": FleetTask(other_hosts.read_peer, {"name": {**TEXT, "required": True}}),
        "resolve": FleetTask(configuration.resolve),
        "dry_run": HostTask(configuration.dry_run),
        "store": FleetTask(configuration.store),
        "join": HostTask(pool_copies.join),
    }
