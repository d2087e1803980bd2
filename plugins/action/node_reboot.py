"""Controller side of the node_reboot module."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.ansible_api.action import Action
from ..plugin_utils.ansible_api.remote import Remote
from ..plugin_utils.maintenance import single_reboot


class ActionModule(Action):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "request_id": {"type": "str", "default": ""},
        "reason": {"type": "str", "default": ""},
        "force": {"type": "bool", "default": False},
        "excused": {"type": "list", "elements": "str", "default": []},
        "timeout": {"type": "int", "default": 1800},
    }

    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        return single_reboot.reboot(remote, **options, apply=not self.play.check_mode)
