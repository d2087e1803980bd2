"""The life of a pool's rollout: its start, its canary, its failures and the user's controls. Pure."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.request_queue import Result
from ...module_utils.pools.status import ABORTED, FINISHED, PAUSED, RUNNING, STOPPED, PoolStatus, Rollout
from . import revisions

# The API server limits an object's size. Each host's record has the whole text.
MOST_WHOLE_FAILURES, CUT_FAILURE = 20, 40


def start(status: PoolStatus, holder: str, now: int) -> PoolStatus:
    """Start a rollout of the active revision, or join the one under way."""
    old = status.rollout if status.rollout and status.rollout.revision == status.active else None
    if status.revision(status.active).bad or (old and old.state in (RUNNING, PAUSED)):
        return status
    # Under the same id, the rollout requests of hosts outside this run stay valid.
    same = old.id if old and old.state != ABORTED else uuid.uuid4().hex[:12]
    return replace(status, rollout=Rollout(same, status.active, holder, now))


def result_of(host_status: HostStatus) -> Result | None:
    """A node that is being restored has failed already, and the rollout must not wait to hear it."""
    operation = host_status.operation
    if operation and operation.ticket and (failure := operation.failure or operation.kernel_failure):
        blames = bool(operation.failure) and operation.changes_revision
        return Result(operation.rollout, operation.ticket, operation.since, failure, blames)
    return host_status.queue.result


def observe(status: PoolStatus, results: Mapping[str, Result], tolerated: int) -> PoolStatus:
    rollout = status.rollout
    if not rollout or rollout.state == ABORTED:
        return status
    counted = {host: each for host, each in results.items() if each.rollout == rollout.id and each.at >= rollout.since}
    if rollout.state == STOPPED:
        return _blame_after_kernel(status, rollout, counted)
    failures = dict(rollout.failures)
    for host, each in counted.items():
        if each.failure:
            failures.setdefault(
                host, each.failure if len(failures) < MOST_WHOLE_FAILURES else each.failure[:CUT_FAILURE]
            )
    canary = rollout.canary or next((host for host in counted if host not in failures), "")
    rollout = replace(rollout, failures=failures, canary=canary)
    if len(failures) <= tolerated:
        return replace(status, rollout=rollout)
    blamed = [f"{host}: {each.failure}" for host, each in counted.items() if each.blames_revision]
    because = blamed[0] if blamed else "{}: {}".format(*next(iter(failures.items())))
    stopped = replace(rollout, state=STOPPED, because=because)
    return replace(_mark_bad(status, rollout.revision, because) if blamed else status, rollout=stopped)


def finish(status: PoolStatus) -> PoolStatus:
    status = _enter(status, FINISHED, "", unless_in=(PAUSED, STOPPED, ABORTED))
    if status.rollout and status.rollout.state == FINISHED and status.rollout.updates:
        return replace(status, rollout=replace(status.rollout, updates={}))
    return status


def pause(status: PoolStatus, because: str) -> PoolStatus:
    return _enter(status, PAUSED, because, unless_in=(STOPPED, ABORTED))


def abort(status: PoolStatus, because: str) -> PoolStatus:
    return _enter(status, ABORTED, because, unless_in=())


def resume(status: PoolStatus, now: int) -> PoolStatus:
    """After a stop this forgives the failures, takes the bad mark back, and starts again with a canary."""
    rollout = status.rollout
    if not rollout or rollout.state != STOPPED:
        return _enter(status, RUNNING, "", unless_in=(FINISHED, ABORTED))
    was_bad = bool(status.revision(rollout.revision).bad)
    again = replace(rollout, since=now, state=RUNNING, because="", canary="", failures={})
    return replace(revisions.activate(status, rollout.revision), rollout=again, held=status.held and not was_bad)


def halt_note(status: PoolStatus) -> Finding | None:
    rollout = status.rollout
    if not rollout or rollout.state not in (PAUSED, STOPPED):
        return None
    return finding(
        "rollout_stopped", f"The rollout of pool {status.name} is {rollout.state}. {rollout.because}".strip()
    )


def _blame_after_kernel(status: PoolStatus, rollout: Rollout, counted: Mapping[str, Result]) -> PoolStatus:
    """A new kernel is suspected first, and stops the rollout. The old one may then show that it was the driver."""
    for host, each in counted.items():
        is_news = host in rollout.failures and rollout.failures[host] != each.failure
        if is_news and each.blames_revision and not status.revision(rollout.revision).bad:
            because = f"{host}: {each.failure}"
            revised = replace(rollout, because=because, failures=rollout.failures | {host: each.failure})
            return replace(_mark_bad(status, rollout.revision, because), rollout=revised)
    return status


def _enter(status: PoolStatus, state: str, because: str, unless_in: tuple[str, ...]) -> PoolStatus:
    if not status.rollout or status.rollout.state in (state, *unless_in):
        return status
    return replace(status, rollout=replace(status.rollout, state=state, because=because))


def _mark_bad(status: PoolStatus, number: int, because: str) -> PoolStatus:
    can_go_back = status.active == number and status.previous and not status.revision(status.previous).bad
    if can_go_back:
        pending = 0 if status.pending == status.previous else status.pending
        status = replace(revisions.activate(status, status.previous), held=True, pending=pending)
    marked = [replace(each, bad=because) if each.number == number else each for each in status.revisions]
    return replace(status, revisions=marked)
