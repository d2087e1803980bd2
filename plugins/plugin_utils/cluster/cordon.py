"""Cordons that say whose they are, so that only ours are lifted."""

from __future__ import annotations

import json
from typing import Any

from ...module_utils.maintenance.operation import Operation
from .api import Cluster
from .nodes import PREFIX, Node

ANNOTATION = f"{PREFIX}/cordon"
FORMAT = 1


def place(cluster: Cluster, node: Node, operation: Operation) -> None:
    if not node.cordoned:
        note = json.dumps({"format": FORMAT, "operation": operation.id, "reason": operation.reason})
        cluster.patch(node.path, _change(node, True, note))


def lift(cluster: Cluster, node: Node) -> None:
    if ANNOTATION in node.annotations:
        cluster.patch(node.path, _change(node, None, None))


def _change(node: Node, unschedulable: bool | None, note: str | None) -> dict[str, Any]:
    # With the version, the patch fails if someone else cordoned the node in between.
    metadata = {"resourceVersion": node.raw["metadata"]["resourceVersion"], "annotations": {ANNOTATION: note}}
    return {"metadata": metadata, "spec": {"unschedulable": unschedulable}}
