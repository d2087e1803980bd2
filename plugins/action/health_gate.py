"""Judge a host by its health."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.hosts.tasks import health
from ..plugin_utils.run.action import FLAG, SubjectAction
from ..plugin_utils.run.task import HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "enforce": HostTask(health.enforce, {"unless_gated": FLAG}),
        "read": HostTask(health.read, only_reports=True),
        "conclude": HostTask(health.conclude, only_reports=True),
    }
