"""Prepare and queue a rollout."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.pools.tasks import rollout
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "stage": HostTask(rollout.stage),
        "plan_updates": HostTask(rollout.plan_updates),
        "start": FleetTask(rollout.start),
        "queue": HostTask(rollout.queue),
    }
