"""The JSON Patches that the `kubectl conditioner` plugin sends: by index, and with no `test` to guard them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from .shell import LabError

Conditions = Sequence[dict[str, str]]


def setting(conditions: Conditions, kind: str, status: str, reason: str) -> list[dict[str, Any]]:
    index = _index(conditions, kind)
    old = {} if index is None else conditions[index]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    texts = {"reason": reason or old.get("reason"), "message": old.get("message")}
    value = {"type": kind, "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now}
    value |= {name: text for name, text in texts.items() if text}
    operation, place = ("add", "-") if index is None else ("replace", str(index))
    return [{"op": operation, "path": f"/status/conditions/{place}", "value": value}]


def removal(conditions: Conditions, kind: str) -> list[dict[str, Any]]:
    if (index := _index(conditions, kind)) is None:
        raise LabError(f"The node has no condition {kind}.")
    return [{"op": "remove", "path": f"/status/conditions/{index}", "value": None}]


def _index(conditions: Conditions, kind: str) -> int | None:
    return next((index for index, condition in enumerate(conditions) if condition["type"] == kind), None)
