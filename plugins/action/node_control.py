"""Carry out an action of control.yml."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.maintenance.tasks import control
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "on_cluster": FleetTask(control.on_cluster),
        "on_host": HostTask(control.on_host),
    }
