"""Write a support bundle for each host."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task
from ..plugin_utils.support import tasks


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "inspect": HostTask(tasks.inspect, starts_run=True),
        "find_nodes": FleetTask(tasks.find_nodes),
        "write": HostTask(tasks.write, resumes=True),
        "report": FleetTask(tasks.report),
    }
