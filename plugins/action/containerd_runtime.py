"""Controller side of the containerd_runtime module."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.ansible_api.action import Action
from ..plugin_utils.ansible_api.remote import Remote
from ..plugin_utils.containerd import runtime


class ActionModule(Action):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "executable": {"type": "str"},
        "config": {"type": "str"},
        "restart": {"type": "bool", "default": True},
        "set_as_default": {"type": "bool"},
        "enable_cri": {"type": "bool", "default": False},
        "excused": {"type": "list", "elements": "str", "default": []},
    }

    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        return runtime.ensure(remote, runtime.Options(**options), apply=not self.play.check_mode)
