"""The probe's runs in a maintenance. Each is detached, and the host's operation names the one that is under way."""

from __future__ import annotations

import time
from dataclasses import replace

from ..basics import record as records
from ..basics.record import Record
from ..host.observation import Observation
from ..verify import verification
from ..verify.model import FAILED, QUICK, Request, Verdict
from . import operation, request_queue
from .operation import Operation

QUICK_SECONDS = 20
"""How long the call that starts a quick run waits for it. Polls follow any that takes longer."""
LOCK_PATIENCE = 5


def start(started: Operation, request: Request, host: Observation, record: Record) -> None:
    # Stored first, so that a run which brings the host down is counted.
    request_queue.store(record, started)
    verification.start(request, host, started.probing)


def see_through(started: Operation, level: str, returning: Operation | None) -> Verdict | None:
    """Wait for a quick run, without the host's lock. Storing `returning` here spares the node a call."""
    deadline = time.time() + (QUICK_SECONDS if level == QUICK else 0)
    while not (verdict := result(started)) and time.time() < deadline:
        time.sleep(0.05)
    if verdict and verdict.status != FAILED and returning:
        with records.opened(writable=True, patience=LOCK_PATIENCE) as record:
            operation.expect(record, started)
            request_queue.store(record, replace(returning, probes=started.probes).with_verdict(verdict))
    return verdict


def result(started: Operation) -> Verdict | None:
    return verification.result(started.probing)


def stop(started: Operation) -> None:
    verification.stop(started.probing)
