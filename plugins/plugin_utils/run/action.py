"""The base of the private actions. Each is one subject's table of tasks, of which the option `task` names one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..ansible_api.action import Action
from ..ansible_api.remote import Remote
from ..basics import libraries
from .context import Context
from .task import Task

libraries.preload("kubernetes")

FLAG = {"type": "bool"}
TEXT = {"type": "str"}
NAMES = {"type": "list", "elements": "str"}


class SubjectAction(Action):
    TASKS: ClassVar[Mapping[str, Task]]

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        task = self.TASKS.get(str(given.get("task")))
        return {"task": {"required": True, "choices": list(self.TASKS)}, **(task.options if task else {})}

    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in options.items() if value is not None}
        result = self.TASKS[given.pop("task")].run(Context(remote, task_vars, self.play), given)
        for key in filter(result.get, ("progress", "report")):
            self.play.show(result[key], apart=key == "report")
        return result
