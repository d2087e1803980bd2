"""Running the current action for other hosts, each over its own connection, without a task that Ansible reports.

A copy of this worker is pointed at each host. This is private API, so a host for which it fails only gets no answer.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
from collections.abc import Mapping
from contextlib import nullcontext
from typing import IO, Any

from ansible.executor.process import worker
from ansible.playbook.task import Task
from ansible.utils.display import Display

from ...module_utils.basics import commands

results: list[dict[str, Any]] = []
"""What this process's actions have returned. Ansible's own wrapping of it differs from release to release."""


class _Nowhere:
    """In place of the queue to Ansible's main process."""

    def __getattr__(self, _name: str) -> Any:
        return lambda *_given, **_named: None


def run(running: Any, options: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Run for all these hosts at once. `running` is the task that asks."""
    answers = {name: commands.capture() for name in options}
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=_run_one, args=(running, name, options[name], answers[name])) for name in options]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return {name: json.loads(text) for name, file in answers.items() if (text := _read(file))}


def _read(file: IO[bytes]) -> bytes:
    with file:
        file.seek(0)
        return file.read()


def _run_one(running: Any, name: str, options: Mapping[str, Any], answer: IO[bytes]) -> None:
    try:
        for each in (signal.SIGINT, signal.SIGTERM):  # The worker's handlers would end its whole process group.
            signal.signal(each, signal.SIG_DFL)
        manager, own = running.get_variable_manager(), worker.current_worker
        source = {running.action: dict(options)}
        own._task = Task.load(source, running._parent, running._role, variable_manager=manager, loader=own._loader)
        own._host, own._final_q = manager._inventory.get_host(name), _Nowhere()
        own._task_vars = manager.get_vars(play=running.get_play(), host=own._host, task=own._task)
        Display().set_queue(own._final_q)
        results.clear()
        with _task_context(own):
            own._run()
        answer.write(json.dumps(results[-1]).encode())
        answer.flush()
    finally:
        os._exit(0)


def _task_context(own: Any) -> Any:
    if not hasattr(worker, "_task"):  # Before ansible-core 2.19.
        return nullcontext()
    kind = worker._task.TaskContext
    return kind.create(own._task, own._task_vars, own._host.name) if hasattr(kind, "create") else kind(own._task)
