"""Events on Nodes and NodePools, which `kubectl describe` shows."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ...module_utils.basics.findings import Refusal
from .api import Cluster, timestamp
from .nodes import PREFIX

LONGEST_MESSAGE = 1000


def record(cluster: Cluster, about: dict[str, Any], reason: str, message: str, warning: bool = False) -> None:
    metadata, now = about["metadata"], timestamp()
    event = {
        "metadata": {"generateName": f"{metadata['name'][:200]}."},
        "involvedObject": {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "name": metadata["name"],
            "uid": metadata["uid"],
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:LONGEST_MESSAGE],
        "source": {"component": PREFIX},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with suppress(Refusal):  # A lost event must not hold a node up.
        cluster.create("/api/v1/namespaces/default/events", event)
