"""Landing a runtime's validated plan: write, reload or restart, ask the daemon, or else restore."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext

from ..basics import files, record
from ..basics.findings import Refusal, quote
from ..containerd import journal
from .interface import RELOAD, RESTART, Plan, Runtime


def root(runtime: Runtime) -> str:
    """Return where its journal is. Some runtimes read every file that lies beside their own."""
    return str(record.PATH.parent / "runtimes" / runtime.name)


def land(runtime: Runtime, plan: Plan) -> None:
    edits = files.differing(plan.files)
    with (
        runtime.sparing_containers() if plan.needs == RESTART else nullcontext(),
        journal.changing(root(runtime), {path: files.read(path) for path in edits}) as log,
    ):
        try:
            runtime.write(edits)
        except OSError:
            runtime.write(log.way_back)
            raise
        if problem := _activate(runtime, plan):
            raise _restore(runtime, log, plan.needs, problem)
        log.confirm()
        log.written |= {path: text or "" for path, text in edits.items()}
        log.notes = log.notes if plan.notes is None else plan.notes


def recover(runtime: Runtime) -> None:
    """Bring back a daemon that does not start with the files of a run that was killed."""
    with runtime.sparing_containers(), journal.changing(root(runtime), {}) as log:
        raise _restore(runtime, log, RESTART, "did not start with the files of an interrupted run")


def wait_while(problem: Callable[[], str], patience: float) -> str:
    deadline = time.monotonic() + patience
    while (found := problem()) and time.monotonic() < deadline:
        time.sleep(0.25)
    return found


def _activate(runtime: Runtime, plan: Plan) -> str:
    if not plan.needs:
        return ""
    if not _tell(runtime, plan.needs):
        return f"did not {plan.needs}"
    lacking = wait_while(plan.lacks, runtime.patience)
    return lacking and f"was {plan.needs}ed, but {lacking}"


def _tell(runtime: Runtime, action: str) -> bool:
    return runtime.reload() if action == RELOAD else runtime.restart()


def _restore(runtime: Runtime, log: journal.Journal, action: str, problem: str) -> Refusal:
    evidence = f"{runtime.title} {problem}. It logged {quote(runtime.complaint())}."
    runtime.write(log.way_back)
    if _tell(runtime, action) or not runtime.has_failed():
        return Refusal("runtime_change_failed", f"{evidence} The old files are back, and it runs.")
    return Refusal("runtime_down", f"{evidence} The old files are back, and it does not start with them either.")
