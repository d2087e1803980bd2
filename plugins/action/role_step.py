"""Controller side of the role_step module."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from ansible import constants
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars

from ..plugin_utils.ansible_api import hook_files
from ..plugin_utils.ansible_api.action import Action
from ..plugin_utils.ansible_api.remote import Remote
from ..plugin_utils.basics import libraries
from ..plugin_utils.run import task
from ..plugin_utils.run.context import Context

libraries.preload("kubernetes")


class ActionModule(Action):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "step": {"required": True, "choices": [*task.HOST_STEPS, *task.FLEET_STEPS]},
        "argument": {"type": "str"},
    }

    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        playbook = self._task.get_play().get_path().rpartition(":")[0]
        context = Context(
            remote,
            task_vars,
            load_extra_vars(self._loader),
            self._templar,
            playbook,
            not self._task.check_mode,
            self._loader,
            self._task.get_variable_manager()._inventory,
            options["argument"],
            load_hooks=partial(hook_files.check, self._task),
        )
        result = task.run(options["step"], context)
        for text in filter(None, map(result.get, ("progress", "report"))):
            # Printed as it is, because callbacks would escape its line breaks. JSON on stdout must stay JSON.
            Display().display(f"\n{text}\n", stderr="json" in constants.DEFAULT_STDOUT_CALLBACK)
        return result
