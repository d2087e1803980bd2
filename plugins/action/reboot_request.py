"""Raise reboot requests."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils.maintenance.tasks import request
from ..plugin_utils.run.action import SubjectAction
from ..plugin_utils.run.task import FleetTask, HostTask, Task

ON_BEHALF_OF = {"on_behalf_of": {"required": True, "choices": [request.USER, request.HOST]}}


class ActionModule(SubjectAction):
    TASKS: ClassVar[dict[str, Task]] = {
        "prepare": HostTask(request.prepare, ON_BEHALF_OF, only_reports=True),
        "raise": FleetTask(request.raise_requests, ON_BEHALF_OF),
        "store_on_host": HostTask(request.store_on_host),
    }
