"""The frame of a module that brings the host to a request: check it, lock, observe, then work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ..basics import entry, record
from .observation import Observation, observe

R = TypeVar("R")
EXCUSED: dict[str, Any] = {"excused": {"type": "list", "elements": "str", "default": []}}


def serve(
    module: Any,
    read: Callable[[dict[str, Any]], R],
    ensure: Callable[[R, Observation, record.Record, bool], dict[str, Any]],
) -> None:
    def work() -> dict[str, Any]:
        request, apply = read(module.params), not module.check_mode
        with record.opened(writable=apply) as stored:
            host = observe()
            host = replace(host, workload=host.workload.excusing(module.params.get("excused", [])))
            return ensure(request, host, stored, apply)

    entry.serve(module, work)
