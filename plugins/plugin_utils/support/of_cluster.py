"""What the cluster can tell of a node: the Node, its events, and the logs of the Operator's pods."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from ...module_utils.basics.disks import MIB
from ...module_utils.basics.findings import Refusal
from ...module_utils.support.model import Item
from ...module_utils.support.sources import OUT_OF_TIME
from ..cluster import nodes
from ..cluster.api import ApiError, Cluster
from ..cluster.nodes import Node
from ..operator import dra, operands
from ..operator.operands import Pod

LINES, LONGEST_LOG = 5000, 4 * MIB
OPERATOR = "gpu-operator"
NOT_STARTED = 400


def node_state(node: Node) -> dict[str, Any]:
    """Others' annotations are left out, since some tools keep whole manifests and credentials there."""
    status = node.raw["status"]
    return {
        "name": node.name,
        "labels": node.labels,
        "annotations": {name: text for name, text in node.annotations.items() if name.startswith(f"{nodes.PREFIX}/")},
        **{key: node.raw["spec"].get(key) for key in ("unschedulable", "taints")},
        **{key: status.get(key) for key in ("conditions", "capacity", "allocatable", "nodeInfo")},
    }


def events(cluster: Cluster, node: Node) -> list[dict[str, Any]]:
    about = f"involvedObject.kind=Node,involvedObject.name={node.name}"
    listed = cluster.items("/api/v1/namespaces/default/events", fieldSelector=about)
    return [{key: each.get(key) for key in ("lastTimestamp", "count", "type", "reason", "message")} for each in listed]


def pods(cluster: Cluster, node: Node, namespace: str) -> list[Pod]:
    """Return NVIDIA's pods on the node, then the Operator itself. The users' pods are none of a vendor's business."""
    on_node = cluster.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node.name}")
    own = [pod for pod in on_node if nodes.belongs_to_node(pod) and _is_nvidias(pod, namespace)]
    return [*own, *cluster.items("/api/v1/pods", labelSelector=f"app={OPERATOR}")]


def pod_states(listed: list[Pod]) -> dict[str, Any]:
    """Without their specs, whose environments may hold secrets."""
    return {nodes.pod_name(pod): pod["status"] for pod in listed}


def logs(cluster: Cluster, listed: list[Pod], seconds: float) -> Iterator[Item]:
    deadline = time.monotonic() + seconds
    silent: dict[str, str] = {}  # Each request to a kubelet that is down would wait as long as the first.
    for pod in listed:
        node = pod["spec"].get("nodeName", "")
        for container, previous in _runs(pod):
            name = f"cluster/pods/{nodes.pod_name(pod)}/{container}{'.previous' * previous}.log"
            if problem := silent.get(node) or (OUT_OF_TIME if time.monotonic() > deadline else ""):
                yield Item(name, problem=problem)
                continue
            query = {"tailLines": LINES, "limitBytes": LONGEST_LOG, "timestamps": "true", "previous": previous}
            try:
                text = cluster.read_log(nodes.pod_path(pod), container, **query)
            except Refusal as refusal:
                if not (isinstance(refusal, ApiError) and refusal.status == NOT_STARTED):
                    silent[node] = refusal.finding.evidence
                yield Item(name, problem=refusal.finding.evidence)
            else:
                yield Item(name, text)


def _runs(pod: Pod) -> Iterator[tuple[str, bool]]:
    for status in (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])):
        has_ended_before = bool(status.get("lastState"))
        if has_ended_before or "waiting" not in status.get("state", {}):
            yield status["name"], False
        if has_ended_before:
            yield status["name"], True


def _is_nvidias(pod: Pod, namespace: str) -> bool:
    labels = pod["metadata"].get("labels", {})
    return (
        pod["metadata"]["namespace"] == namespace
        or labels.get("app.kubernetes.io/managed-by") == OPERATOR
        or labels.get("app") in operands.APPS
        or dra.runs_plugin(pod["spec"])
    )
