"""Take nodes through maintenance."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.maintenance.tasks import advance, coordinate, power, watching
from ..plugin_utils.run.action import FLAG, SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "check_hooks": FleetTask(coordinate.check_hooks),
        "enter": HostTask(advance.enter, resumes=True),
        "coordinate": FleetTask(coordinate.coordinate),
        "advance": HostTask(advance.advance, resumes=True),
        "glance": Task(watching.glance, {"situation": {"type": "dict", "required": True}}),
        "keep_slot": Task(power.keep, {"slot": {"type": "dict", "required": True}}),
        "record_hook": HostTask(advance.record_hook, {"failed": FLAG}, resumes=True),
    }
