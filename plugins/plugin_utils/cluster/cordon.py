"""Cordons that say whose they are, so that only ours are lifted."""

from __future__ import annotations

import json
from typing import Any

from ...module_utils.basics.findings import Refusal
from ...module_utils.maintenance.operation import Operation
from .api import Cluster
from .nodes import CORDON, PREFIX, Node

ANNOTATION = CORDON
LAST_MAINTENANCE = f"{PREFIX}/last-window"
FORMAT = 1


def place(cluster: Cluster, node: Node, operation: Operation) -> None:
    if (
        operation.turn
        and operation.turn <= _ended_token(node)
        and operation.is_in_maintenance
        and not operation.rebooted
    ):
        raise Refusal("host_locked", f"Another run has already ended this maintenance of Node {node.name}.")
    note = node.note(ANNOTATION)
    if not node.cordoned or (note and note.get("turn", 0) < operation.turn):
        own = {"operation": operation.id, "turn": operation.turn, "reason": operation.reason}
        _change(cluster, node, True, {ANNOTATION: own | (_parking(note) if node.cordoned else {})})


def restore(cluster: Cluster, node: Node, operation: Operation) -> None:
    """A Node that was deleted registers again without its cordon."""
    if not node.cordoned and operation.turn > _ended_token(node):
        place(cluster, node, operation)


def lift(cluster: Cluster, node: Node, token: int) -> None:
    """Lift the cordon of this fencing token or an earlier one, and keep stale workers from placing it again."""
    ended, note = {LAST_MAINTENANCE: {"turn": token}} if token > _ended_token(node) else {}, node.note(ANNOTATION)
    if is_for_maintenance(node) and note.get("turn", 0) <= token:
        _change(cluster, node, bool(_parking(note)), {ANNOTATION: _parking(note) or None, **ended})
    elif ended:
        _change(cluster, node, node.cordoned, ended)


def forget(cluster: Cluster, node: Node) -> None:
    if ANNOTATION in node.annotations:
        _change(cluster, node, False, {ANNOTATION: None})


def park(cluster: Cluster, node: Node, reason: str) -> None:
    """Park the node or, with no reason, release it. Someone else's cordon stays as it is."""
    note = node.note(ANNOTATION)
    # The cordon goes only when both the maintenance and the user have let go of it.
    of_maintenance = (
        {name: value for name, value in note.items() if name != "parked"} if is_for_maintenance(node) else {}
    )
    if reason and (note or not node.cordoned):
        _change(cluster, node, True, {ANNOTATION: {**of_maintenance, "parked": True, "reason": reason}})
    elif _parking(note):
        _change(cluster, node, bool(of_maintenance), {ANNOTATION: of_maintenance or None})


def is_for_maintenance(node: Node) -> bool:
    return "operation" in node.note(ANNOTATION)


def last_token(node: Node) -> int:
    return max(_ended_token(node), int(node.note(ANNOTATION).get("turn", 0)))


def _parking(note: dict[str, Any]) -> dict[str, Any]:
    return {"parked": True, "reason": note["reason"]} if note.get("parked") else {}


def _ended_token(node: Node) -> int:
    return int(node.note(LAST_MAINTENANCE).get("turn", 0))


def _change(cluster: Cluster, node: Node, cordoned: bool, notes: dict[str, Any]) -> None:
    annotations = {
        name: note and json.dumps({"format": FORMAT, **note}, ensure_ascii=False) for name, note in notes.items()
    }
    # With the version, the patch fails if anyone changed the node in between.
    metadata = {"resourceVersion": node.version, "annotations": annotations}
    cluster.patch(node.path, {"metadata": metadata, "spec": {"unschedulable": cordoned or None}})
