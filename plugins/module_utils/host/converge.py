"""The frame of a module that brings the host to a request: check it, lock, observe, then work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..basics import entry, record
from .observation import Observation, observe

R = TypeVar("R")


def serve(
    module: Any,
    read: Callable[[dict[str, Any]], R],
    ensure: Callable[[R, Observation, record.Record, bool], dict[str, Any]],
) -> None:
    def work() -> dict[str, Any]:
        request, apply = read(module.params), not module.check_mode
        with record.opened(writable=apply) as stored:
            return ensure(request, observe(), stored, apply)

    entry.serve(module, work)
