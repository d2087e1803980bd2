"""What a running task can learn of its play beyond its variables, and how it speaks to the user."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars

from . import hook_files, side_tasks
from .inventory import Inventory

COLLECTION = "baremetal.gpu."


class Play:
    process_id = os.getpid()
    """That of ansible-playbook, which loads this before it forks."""

    def __init__(self, action: Any) -> None:
        self._task, self._loader = action._task, action._loader
        self.templar = action._templar
        self.path: str = self._task.get_play().get_path().rpartition(":")[0]
        self.check_mode = bool(self._task.check_mode)

    @property
    def extra_variables(self) -> Mapping[str, Any]:
        return dict(load_extra_vars(self._loader))

    @property
    def inventory(self) -> Inventory:
        return Inventory(self._task.get_variable_manager()._inventory, self._loader)

    @property
    def tags(self) -> set[str]:
        """The play's own tags, which include those of the import_playbook that led to it."""
        return set(map(str, self._task.get_play().tags))

    def is_whole_run(self) -> bool:
        """Tell whether the command line runs this play and no other."""
        playbook, *further = context.CLIARGS["args"]
        if further or playbook.startswith(COLLECTION):
            return not further
        try:
            first, *others = self._loader.load_from_file(os.path.abspath(playbook))
        except AnsibleError:  # Another collection's playbook is named by no path.
            return False
        imported = first.get("ansible.builtin.import_playbook") or first.get("import_playbook") or COLLECTION
        return not others and str(imported).startswith(COLLECTION)

    def load_hooks(self, files: Mapping[str, str]) -> None:
        """Refuse a hook file that Ansible cannot load. Each path comes with a host that uses it."""
        hook_files.check(self._task, files)

    @property
    def forks(self) -> int:
        return int(context.CLIARGS.get("forks") or constants.DEFAULT_FORKS)

    def run_on_hosts(self, options: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
        """Run this task's action for these hosts, unseen. A host for which Ansible fails at that is left out."""
        return side_tasks.run(self._task, options)

    def show(self, text: str, apart: bool = True) -> None:
        # Printed as it is, because callbacks would escape its line breaks. JSON on stdout must stay JSON.
        Display().display(f"\n{text}\n" if apart else text, stderr="json" in constants.DEFAULT_STDOUT_CALLBACK)

    def warn(self, text: str) -> None:
        Display().warning(text)
