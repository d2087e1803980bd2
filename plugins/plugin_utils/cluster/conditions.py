"""Reboot requests as Node conditions, which anyone with the right to patch a Node's status can set."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

from ...module_utils.basics.findings import Finding, finding, one_line
from ...module_utils.maintenance.operation import DRAIN, IMMEDIATE, SAFE
from ...module_utils.maintenance.request_queue import Request
from .api import Cluster, timestamp
from .nodes import PREFIX, Node

SAFE_REBOOT, IMMEDIATE_REBOOT = TYPES = ("AdminSafeReboot", "AdminImmediateReboot")
MODE = f"{PREFIX}/reboot-mode"
# Stored in Node conditions and matched when they are read. It must not change.
SIGNATURE = "Requested through baremetal.gpu as "
UNSIGNED = "condition"
"""The batch of every request that someone else has set."""
LONGEST_REASON = 500


def requests(node: Node) -> list[Request]:
    return [_request(node, each) for each in _conditions(node) if each["status"] == "True"]


def warnings(node: Node) -> list[Finding]:
    remedy = "Set it again with `--status true`, in lower case: the conditioner plugin writes Unknown for `True`."
    found = [
        finding("request_ignored", f"{each['type']} on Node {node.name} is {each['status']!r}.", remedy=remedy)
        for each in _conditions(node)
        if each["status"] not in ("True", "False")
    ]
    if _mode(node) not in (SAFE, DRAIN):
        evidence = f"{MODE} on Node {node.name} is {_mode(node)[:40]!r}, so safe mode applies."
        found.append(finding("request_ignored", evidence, remedy="Write drain, or remove the annotation."))
    return found


def raise_request(cluster: Cluster, node: Node, request: Request) -> None:
    if request.mode != IMMEDIATE and _mode(node) != request.mode:
        cluster.patch(node.path, {"metadata": {"annotations": {MODE: DRAIN if request.mode == DRAIN else None}}})
    now = timestamp()
    condition = {
        "type": IMMEDIATE_REBOOT if request.mode == IMMEDIATE else SAFE_REBOOT,
        "status": "True",
        "reason": request.reason,
        "message": f"{SIGNATURE}{request.batch} at {now}",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }
    # A strategic patch merges by type, so the kubelet's conditions are not touched.
    cluster.patch(f"{node.path}/status", {"status": {"conditions": [condition]}}, strategic=True)


def clear(cluster: Cluster, node: Node, ids: Collection[str]) -> None:
    """Remove these requests. One that was set again since has another id, and stays."""
    going = [each["type"] for each in _conditions(node) if each["status"] == "True" and _request(node, each).id in ids]
    if going:
        metadata: dict[str, Any] = {"resourceVersion": node.version}
        metadata |= {"annotations": {MODE: None}} if SAFE_REBOOT in going else {}
        status = {"conditions": [{"type": name, "$patch": "delete"} for name in going]}
        cluster.patch(f"{node.path}/status", {"metadata": metadata, "status": status}, strategic=True)


def _conditions(node: Node) -> list[dict[str, Any]]:
    return [each for each in node.raw["status"].get("conditions", []) if each["type"] in TYPES]


def _mode(node: Node) -> str:
    return node.annotations.get(MODE, SAFE).strip().lower()


def _request(node: Node, condition: dict[str, Any]) -> Request:
    reason, message = condition.get("reason", ""), condition.get("message", "")
    # The conditioner plugin keeps an old message, so a signature holds only for the time that it names.
    signed = re.fullmatch(rf"{re.escape(SIGNATURE)}([\w.-]{{1,63}}) at {condition.get('lastTransitionTime')}", message)
    identity = json.dumps([condition["type"], condition.get("lastTransitionTime"), reason, message])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    mode = IMMEDIATE if condition["type"] == IMMEDIATE_REBOOT else DRAIN if _mode(node) == DRAIN else SAFE
    text = ": ".join(filter(None, [reason, "" if message.startswith(SIGNATURE) else message])) or condition["type"]
    return Request(f"{signed[1] if signed else UNSIGNED}@{digest}", mode, one_line(text[:LONGEST_REASON]))
