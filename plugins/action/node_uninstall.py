"""Remove what the collection added."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.hosts.tasks import uninstall
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "leave_cluster": FleetTask(uninstall.leave_cluster),
        "remove_components": HostTask(uninstall.remove_components),
    }
