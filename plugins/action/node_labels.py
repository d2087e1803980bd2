"""Keep the Nodes' labels true."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.operator.tasks import labels
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "repair": FleetTask(labels.repair),
    }
