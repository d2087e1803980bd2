"""The Node condition that says why a node is in quarantine. The cordon is what keeps work away."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from .api import Cluster, timestamp
from .nodes import Node

TYPE = "GpuQuarantined"
LONGEST_MESSAGE = 1000


def since(node: Node) -> int:
    """Return when the node was quarantined, or 0."""
    began = _condition(node).get("lastTransitionTime")
    return int(datetime.fromisoformat(began).timestamp()) if began else 0


def put(cluster: Cluster, node: Node, reason: str, message: str, began: int) -> bool:
    """Tell whether the reason is a new one."""
    old = _condition(node)
    wanted = {"type": TYPE, "status": "True", "reason": reason, "message": message[:LONGEST_MESSAGE]}
    if not wanted.items() <= old.items():
        _patch(cluster, node, wanted | {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp(began)})
    return old.get("reason") != reason


def clear(cluster: Cluster, node: Node) -> None:
    if _condition(node):
        _patch(cluster, node, {"type": TYPE, "$patch": "delete"})


def _condition(node: Node) -> dict[str, Any]:
    return dict(next((each for each in node.raw["status"].get("conditions", []) if each["type"] == TYPE), {}))


def _patch(cluster: Cluster, node: Node, condition: dict[str, Any]) -> None:
    cluster.patch(f"{node.path}/status", {"status": {"conditions": [condition]}}, strategic=True)
