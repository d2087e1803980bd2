"""The two rungs that the host climbs by itself. Each runs detached under the host's lock, once for each attempt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..basics import entry
from ..basics.detach import detach
from ..basics.findings import Finding, Refusal, finding, some
from ..basics.record import Record
from ..host.observation import Observation
from ..maintenance import reboot, request_queue
from ..maintenance.operation import Operation
from ..maintenance.reboot import Permission
from . import history, reset, restart, state
from .history import RESET, Attempt
from .state import Work

FAILURES = {history.RESTART: "service_restart_failed", RESET: "gpu_reset_failed"}


def start(operation: Operation, attempt: Attempt, permission: Permission, host: Observation, record: Record) -> bool:
    """Store the operation and start the attempt's rung. Return whether work goes on in the background."""
    earlier = state.work(record)
    if earlier and earlier.id == attempt.id:
        request_queue.store(record, operation)
        if earlier.ended:
            return False
        _see_through(lambda: _after_a_kill(earlier, attempt, host), record)
        return True
    # Even a job on another GPU counts, and even one that was told to end: the services are shared by all GPUs.
    if jobs := reboot.gpu_jobs(host, permission):
        raise Refusal("repair_refused", f"The {attempt.rung} was not begun: the host runs {some(jobs)}.")
    work = Work(attempt.id, host.system.boot_id)
    history.note_attempt(record, attempt)
    request_queue.store(record, operation)
    record.put(state.WORK, work)
    if attempt.rung == RESET:
        _see_through(lambda: reset.run(work, attempt.gpus, permission.excused, host, record), record)
    else:
        _see_through(lambda: restart.run(work, attempt.code, host, record), record)
    return True


def _after_a_kill(work: Work, attempt: Attempt, host: Observation) -> Finding:
    """It is not begun again: it may be what brought the host down."""
    has_booted = work.boot_id != host.system.boot_id
    unrestored = None if has_booted else reset.restore(work)
    cause = "The host booted" if has_booted else "Its process died"
    failure = finding(FAILURES[attempt.rung], f"{cause} during the {attempt.rung}.")
    return replace(failure, consequences=[unrestored] if unrestored else [])


def _see_through(rung: Callable[[], Finding | None], record: Record) -> None:
    def work() -> None:
        answers: list[Finding | None] = []
        failure = entry.cause_of_failure(lambda: answers.append(rung())) or answers[0]
        if stored := state.work(record):
            record.put(state.WORK, replace(stored, ended=True, failure=failure))

    detach(work)
