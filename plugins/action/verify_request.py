"""Ask for a test of each host's GPUs."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.maintenance.tasks import verify
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "prepare": HostTask(verify.prepare, resumes=True),
        "check": FleetTask(verify.check),
        "store": HostTask(verify.store),
        "leave": HostTask(verify.leave, resumes=True),
    }
