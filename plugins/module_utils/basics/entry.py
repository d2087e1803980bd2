"""The one place where errors become findings and module failures."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Callable
from typing import Any

from . import disks, serial
from .findings import Finding, Refusal, finding


def attempt(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the work's result, or a failed result that names the cause."""
    try:
        return work()
    except Refusal as refusal:
        return failure(refusal.finding)
    except OSError as error:
        return failure(disks.cause_of(error))
    except Exception as error:  # Even our own faults get a code and a place, not a traceback.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return failure(finding("internal_error", f"{error!r} at {os.path.basename(place.filename)}:{place.lineno}."))


def cause_of_failure(work: Callable[[], object]) -> Finding | None:
    def without_result() -> dict[str, Any]:
        work()
        return {}

    return next((serial.load(Finding, each) for each in attempt(without_result).get("findings", [])), None)


def failure(cause: Finding) -> dict[str, Any]:
    return {"failed": True, "msg": cause.note(), "findings": [serial.dump(cause)]}


def serve(module: Any, work: Callable[[], dict[str, Any]]) -> None:
    """Run a module's work and exit with its result."""
    signal.signal(signal.SIGHUP, lambda *_args: None)  # A lost connection must not stop a change half-way.
    result = attempt(work)
    if not module._diff:
        result.pop("diff", None)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
