"""What has been asked of a host and what came of it, as its record stores them."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from ..basics.record import Record
from ..repair import history
from ..verify.model import Verdict
from . import outages
from .operation import PARKED, RETURNING, Operation, VerifyRequest
from .quarantine import Quarantine, attempt_to_note

REMEMBERED = 20
# These speak against the packages that a host was given. Any other refusal is about the host.
PACKAGE_TROUBLE = ("module_build_failed", "module_missing", "install_failed", "package_conflict")


@dataclass(frozen=True)
class Request:
    id: str
    """A name that many hosts' requests can share, then after "@" whatever tells this one from a repeat."""
    mode: str
    reason: str
    rollout: str = ""
    """The rollout that it is a request for; "" for a plain reboot."""
    mig_config: str = ""
    patches: bool = False
    updates: bool = False
    tolerance: int | None = None
    """The percentage by which the change may slow a canary."""

    @property
    def batch(self) -> str:
        return batch_of(self.id)


@dataclass(frozen=True)
class Result:
    """How the host's latest maintenance in a rollout ended."""

    rollout: str
    ticket: str
    """The id of the rollout request."""
    at: int
    failure: str = ""
    blames_revision: bool = False


@dataclass(frozen=True)
class RequestQueue:
    requests: list[Request] = field(default_factory=list)
    served: list[str] = field(default_factory=list)
    """The latest batches that the host is done with."""
    result: Result | None = None
    lingering: list[str] = field(default_factory=list)
    parked: str = ""
    """The user's reason for keeping the host out of service."""
    ended: list[str] = field(default_factory=list)
    """The ids of its latest operations. A slot of any other has outlived the record."""
    test: VerifyRequest | None = None
    """It is kept apart from `requests`, each of which an earlier release would take for a reboot."""
    verdict: Verdict | None = None
    """The probe's verdict in the host's latest maintenance that had one."""
    quarantine: Quarantine | None = None

    def amended(self, add: list[Request], drop: list[str]) -> RequestQueue:
        # Another run may have served a request since the asking run polled the host.
        add = [each for each in add if each.rollout or each.batch not in self.served]
        add = [replace(each, patches=False) if each.batch in self.served else each for each in add]
        going = {*drop, *(each.id for each in add)}
        return replace(self, requests=[*(each for each in self.requests if each.id not in going), *add])

    def after(self, operation: Operation) -> RequestQueue:
        """Strike off what an operation has achieved, once it has its verdict."""
        if operation.phase not in (RETURNING, PARKED):
            return self
        is_tested = operation.test == self.test and (operation.verdict or operation.phase == PARKED)
        tested = replace(self, test=None if is_tested else self.test, verdict=operation.verdict or self.verdict)
        return tested._served_by(operation) if operation.rebooted or operation.refusal else tested

    def _served_by(self, operation: Operation) -> RequestQueue:
        done = [*(operation.requests if operation.rebooted else ()), *filter(None, [operation.ticket])]
        served = list(dict.fromkeys([*self.served, *map(batch_of, done)]))[-REMEMBERED:]
        is_news = operation.ticket and not (self.result and self.result.ticket == operation.ticket)
        return replace(
            self.amended([], done),
            served=served,
            result=_result(operation) if is_news else self.result,
            lingering=operation.lingering,
        )


def batch_of(request_id: str) -> str:
    return request_id.partition("@")[0]


def current(record: Record) -> RequestQueue:
    return record.get("agenda", RequestQueue) or RequestQueue()


def store(record: Record, operation: Operation | None, quarantine: Quarantine | None = None) -> None:
    """Store an operation together with what it means for the request queue, so that no crash separates them."""
    queue = current(record).after(operation) if operation else current(record)
    old = record.get("operation", Operation)
    if old and not (operation and operation.id == old.id):
        queue = replace(queue, ended=[*queue.ended, old.id][-REMEMBERED:])
    case, attempt = quarantine or queue.quarantine, attempt_to_note(old, operation)
    if quarantine and quarantine.needs_replacement and not history.recorded(record).attempt(quarantine.replacement.id):
        attempt = replace(quarantine.replacement, at=int(time.time()))
    queue = replace(queue, quarantine=case.after(operation) if case and operation else case)
    noted: dict[str, object] = {history.SECTION: history.recorded(record).with_attempt(attempt)} if attempt else {}
    times = outages.recorded(record).after(operation, int(time.time()))
    noted |= {outages.SECTION: times} if times.latest else {}
    record.put_all({"operation": operation, "agenda": queue if queue != RequestQueue() else None, **noted})


def _result(operation: Operation) -> Result:
    refusal = operation.refusal
    # A pool stores this text, and takes a different one for a new failure. Its form must not change.
    refused = f"{refusal.code}: {refusal.evidence}" if refusal else ""
    failure = operation.failure or operation.kernel_failure or refused or operation.parked_because
    blames = bool(operation.failure or (refusal and refusal.code in PACKAGE_TROUBLE))
    return Result(operation.rollout, operation.ticket, operation.since, failure, blames and operation.changes_revision)
