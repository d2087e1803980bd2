"""Controller side of the load_hook module."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.ansible_api.action import Action
from ..plugin_utils.ansible_api.remote import Remote


class ActionModule(Action):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"path": {"type": "str", "required": True}}

    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        self.play.load_hooks({options["path"]: task_vars["inventory_hostname"]})
        return {"changed": False}
