"""What every action plugin of the collection does around its own work."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ...module_utils.basics.entry import attempt
from . import side_tasks
from .play import Play
from .remote import Remote


class Action(ActionBase):
    ARGUMENTS: ClassVar[dict[str, Any]] = {}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        options = self.validate_argument_spec(self.arguments(self._task.args))[1]
        remote = Remote(self, task_vars or {})
        result |= attempt(lambda: self.work(options, remote, task_vars or {}))
        if not self._task.diff:
            result.pop("diff", None)
        if remote.facts:
            result["ansible_facts"] = remote.facts
        side_tasks.results.append(result)
        return result

    @cached_property
    def play(self) -> Play:
        return Play(self)

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the argument spec that these options are checked against."""
        return self.ARGUMENTS

    @abstractmethod
    def work(self, options: dict[str, Any], remote: Remote, task_vars: dict[str, Any]) -> dict[str, Any]:
        """Do the plugin's work and return its result."""
