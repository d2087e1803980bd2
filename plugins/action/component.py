"""Bring one component of a host to its desired state."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.hosts.tasks import converge
from ..plugin_utils.run.action import FLAG, SubjectAction
from ..plugin_utils.run.components import COMPONENTS
from ..plugin_utils.run.task import HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "apply": HostTask(
            converge.apply, {"name": {"required": True, "choices": list(COMPONENTS)}, "first_reboot": FLAG}
        ),
    }
