"""Ansible's default output, less all that tells nothing. Our tasks print their own progress and summary."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible import constants
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.callback.default import CallbackModule

from ...module_utils.basics.findings import one_line, some
from .play import COLLECTION

# These can take minutes, so the user is told that they have begun.
SLOW = {"inspect", "read_status", "deploy", "stage", "write", "remove_components"}
MOST_CHANGES = 12
ROOT = f"{Path(__file__).parents[3]}/"


class BriefOutput(CallbackModule):
    def __init__(self) -> None:
        super().__init__()
        self._changes: dict[str, list[str]] = {}
        """The hosts that each line of the current task is about."""
        self._has_message = False
        """Whether the result in hand is one to be read, as that of a debug task is."""

    @property
    def _is_brief(self) -> bool:
        return not self._display.verbosity

    def get_option(self, name: str, *further: Any, **named: Any) -> Any:
        if name in ("display_ok_hosts", "display_skipped_hosts") and self._is_brief:
            return name == "display_ok_hosts" and self._has_message
        return super().get_option(name, *further, **named)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._flush()
        super().v2_playbook_on_play_start(play)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._flush()
        super().v2_playbook_on_task_start(task, is_conditional)
        is_slow = str(task.args.get("task")) in SLOW or task.args.get("first_reboot")
        if self._is_brief and _is_ours(task) and is_slow:
            self._display.display(f"{task.name} ...")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._flush()
        super().v2_playbook_on_stats(stats)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._is_brief:
            super().v2_playbook_on_include(included_file)

    def v2_runner_on_ok(self, result: Any) -> None:
        task, data = _parts(result)
        if not self._is_brief:
            super().v2_runner_on_ok(result)
            return
        self._handle_warnings(data)  # The default callback drops the warnings of a result that it does not print.
        if _is_ours(task):
            self._note(result, task, data)
        elif not isinstance(task, TaskInclude):
            self._has_message = bool(data.get("_ansible_verbose_always"))
            super().v2_runner_on_ok(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        task, data = _parts(result)
        if self._is_brief:
            self._handle_warnings(data)
        if not (self._is_brief and _is_ours(task)):
            self._has_message = bool(data.get("_ansible_verbose_always"))
            super().v2_runner_item_on_ok(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        if self._is_brief:
            self._handle_warnings(_parts(result)[1])
        super().v2_runner_on_skipped(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        task, data = _parts(result)
        if self._is_brief and (_is_ours(task) or str(task.get_path()).startswith(ROOT)):
            data.pop("exception", None)  # It repeats the message, with a few lines of our YAML.
        super().v2_runner_on_failed(result, ignore_errors)

    def v2_on_file_diff(self, result: Any) -> None:
        task, data = _parts(result)
        if self._is_brief and _is_ours(task) and data.get("diff") and data.get("changed") and not task.run_once:
            self._display.display(f"On {self.host_label(result)}:")
        super().v2_on_file_diff(result)

    def _note(self, result: Any, task: Any, data: dict[str, Any]) -> None:
        # The rounds tell of their own progress.
        if not data.get("changed") or task.action == f"{COLLECTION}maintenance":
            return
        changes = data.get("changes") or [data.get("msg") or task.name]
        more = [f"and {len(changes) - MOST_CHANGES} more changes; -v lists them"] if changes[MOST_CHANGES:] else []
        for line in (*changes[:MOST_CHANGES], *more):
            self._changes.setdefault(one_line(line), []).append("fleet" if task.run_once else self.host_label(result))

    def _flush(self) -> None:
        for line, hosts in self._changes.items():
            self._display.display(f"{some(sorted(set(hosts)))}: {line}", constants.COLOR_CHANGED)
        self._changes = {}


def _is_ours(task: Any) -> bool:
    """A public module in a task of the user's is the user's."""
    return bool(task.action.startswith(COLLECTION) and "task" in task.args)


def _parts(result: Any) -> tuple[Any, dict[str, Any]]:
    # The public names came with ansible-core 2.19.
    return (result.task, result.result) if hasattr(result, "task") else (result._task, result._result)
