"""Label the nodes and deploy the GPU Operator."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.operator.tasks import install
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "protect_mig": FleetTask(install.protect_mig),
        "deploy": FleetTask(install.deploy),
    }
