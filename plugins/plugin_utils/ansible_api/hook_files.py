"""Loading the user's hook files ahead of Ansible, which ends the whole run when it meets one that it cannot parse.

This drives Ansible's loader, which is private API. Call it only in a worker: loading a role changes the play.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.errors import AnsibleFileNotFound
from ansible.playbook.block import Block
from ansible.playbook.role import Role
from ansible.playbook.role.include import RoleInclude
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.loader import action_loader, module_loader
from ansible.template import Templar

from ...module_utils.basics.findings import Refusal, quote

ROLE = "baremetal.gpu.gpu_maintenance"
# After one of these, a templated path may lead elsewhere than it does now.
PREPARING = ("set_fact", "include_vars", "setup", "gather_facts", "template", "copy", "git", "get_url", "include_role")
REMEDY = "Correct the file, or install the collection or role that it needs on the controller."


def check(task: Any, files: Mapping[str, str]) -> None:
    """Refuse a file of tasks that Ansible could not load. `task` is the one that is running.

    `files` gives each path a host, whose variables decide templated paths and conditions.
    """
    for path, host in files.items():
        _Hook(task, path, host).load()


class _Hook:
    def __init__(self, task: Any, path: str, host: str) -> None:
        self._task, self._path, self._play = task, path, task.get_play()
        self._loader, self._manager = task.get_loader(), task.get_variable_manager()
        self._host = self._manager._inventory.get_host(host)
        self._tools = {"play": self._play, "variable_manager": self._manager, "loader": self._loader}
        self._followed: set[tuple[str, str]] = set()
        self._assigned: set[str] = set()
        """The variables that the tasks so far would set."""
        self._prepared = False

    def load(self) -> None:
        # The role decides where short module names and relative paths are looked up.
        role = Role.load(RoleInclude.load(ROLE, **self._tools), self._play, from_include=True, validate=False)
        root = Block(play=self._play, role=role)
        root.collections, root.vars = role.collections, self._task.get_vars() | self._task.get_include_params()
        with self._blaming(self._path):
            self._walk([self._read(self._path, root, role, {})])

    def _read(self, path: str, parent: Any, role: Any, keywords: dict[str, Any]) -> Any:
        """An import is loaded at once. The include above it is where the file's own imports look for their folder."""
        include = TaskInclude.load(
            {"ansible.builtin.include_tasks": {"file": path}}, parent, role, None, self._manager, self._loader
        )
        source = {**keywords, "block": [{"ansible.builtin.import_tasks": {"file": path}}]}
        return Block.load(source, parent_block=include, role=role, **self._tools)

    def _walk(self, tasks: list[Any], certain: bool = True) -> None:
        for each in tasks:
            if isinstance(each, Block):
                self._walk([*each.block, *each.rescue, *each.always], certain)
                continue
            # Ansible has resolved all modules by now, except those that `action` or `local_action` names.
            if isinstance(each, TaskInclude) or not self._resolves(each):
                with self._blaming(_worded(each.get_path())):
                    self._examine(each, certain)
            self._assigned.update(re.findall(r"\w+", str(each.register or "")))
            action = each.action.rpartition(".")[2]
            self._assigned.update(each.args if action == "set_fact" else ())
            self._prepared |= action in PREPARING

    def _examine(self, task: Any, certain: bool) -> None:
        """Ansible reads what these tasks name only if it gets to run them."""
        templar = Templar(self._loader, self._manager.get_vars(play=self._play, host=self._host, task=task))
        runs = self._would_run(task, templar)
        if runs is False:
            return
        certain = certain and bool(runs) and task.loop is None
        if isinstance(task, IncludeRole):
            self._follow_role(task, templar, certain)
        elif isinstance(task, TaskInclude):
            self._follow_file(task, templar, certain)
        elif not templar.is_template(task.action):
            raise LookupError(f"There is no module or action {task.action}")

    def _follow_file(self, task: Any, templar: Any, certain: bool) -> None:
        written = task.args["_raw_params"]
        try:
            name = str(templar.template(written))
        except Exception:  # It depends on what is not known yet.
            return
        path = next(filter(os.path.isfile, self._candidates(task, name)), None)
        may_change = name != written and (self._prepared or self._reads_assigned(written))
        if not path and certain and not may_change:
            raise LookupError(f"There is no file {name}")
        if path and self._is_new(task, path):
            keywords = {**task.args.get("apply", {}), "vars": task.vars}
            self._walk([self._read(path, task._parent, task._role, keywords)], certain)

    def _candidates(self, task: Any, name: str) -> Iterator[str]:
        """Where Ansible looks for an included file: in the role, then beside each file that led to it."""
        yield self._loader.path_dwim_relative(task._role._role_path, "tasks", name, is_role=True)
        while task:
            if isinstance(task, TaskInclude) and (folder := os.path.dirname(task.get_path())):
                yield self._loader.path_dwim_relative(folder, "tasks", name, is_role=True)
            task = task._parent

    def _follow_role(self, task: Any, templar: Any, certain: bool) -> None:
        if any(map(templar.is_template, task.args.values())) or not self._is_new(task, task._role_name):
            return
        try:
            RoleInclude.load(task._role_name, collection_list=task.collections, **self._tools)
        except Exception:  # Unlike a file that does not parse, a missing one only fails the hook.
            if certain:
                raise
            return
        self._walk(task.get_block_list(**self._tools)[0], certain)

    def _would_run(self, task: Any, templar: Any) -> bool | None:
        """Return None if that cannot be told yet."""
        if self._reads_assigned(" ".join(map(str, task.when))):
            return None
        try:
            if hasattr(templar, "evaluate_conditional"):  # From ansible-core 2.19.
                return all(map(templar.evaluate_conditional, task.when))
            return bool(task.evaluate_conditional(templar, templar.available_variables))
        except Exception:
            return None

    def _reads_assigned(self, expression: str) -> bool:
        return not self._assigned.isdisjoint(re.findall(r"\w+", expression))

    def _is_new(self, task: Any, target: str) -> bool:
        """A file may include itself, to try something again."""
        known = len(self._followed)
        self._followed.add((task.get_path(), target))
        return len(self._followed) > known

    @staticmethod
    def _resolves(task: Any) -> bool:
        loaders = (module_loader, action_loader)
        return any(each.has_plugin(task.action, collection_list=task.collections) for each in loaders)

    @contextmanager
    def _blaming(self, fallback: str) -> Iterator[None]:
        try:
            yield
        except Refusal:
            raise
        except Exception as error:  # The loader lets type errors and endless imports through as they are.
            place = _place_of(error) or fallback
            hook = "" if place.startswith(self._path) else f" It is part of the hook {self._path}."
            evidence = f"Ansible cannot load {place}: {quote(_message_of(error))}.{hook}"
            raise Refusal("invalid_setting", evidence, remedy=REMEDY) from None


def _place_of(error: Exception) -> str:
    source = getattr(error, "obj", None)
    try:
        from ansible._internal._datatag._tags import Origin
    except ImportError:  # Before ansible-core 2.19.
        path, line = getattr(source, "ansible_pos", (None, None))[:2]
    else:
        origin = source if isinstance(source, Origin) else Origin.get_tag(source)
        path, line = (origin.path, origin.line_num) if origin else (None, None)
    return f"{path}, line {line or 1}" if path else ""


def _message_of(error: Exception) -> str:
    if isinstance(error, AnsibleFileNotFound):
        return f"There is no file {error.file_name}"
    # Before 2.19, the text of an error goes on to quote the file, which may have come out of a vault.
    text = str(error).partition("\n\nThe error appears to be in")[0]
    return re.sub(r"(?s)The ds \(.*\) should be a dict.*", "Each task must be a mapping", text)


def _worded(place: str) -> str:
    return ", line ".join(place.rsplit(":", 1))
