"""Taking the DRA driver's pods off a node. A GPUCluster ignores the operands label, so each has to be switched off.

A pod with a claim can end only while the kubelet plugin runs, so the plugin goes last. What was switched off is noted
on the Node in the same patch, so any later run can restore it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence

from ..cluster import claims, nodes
from ..cluster.api import Cluster
from ..cluster.claims import WATCHER_LABELS
from ..cluster.nodes import Node
from . import node_marks
from .dcgm_pods import change
from .node_marks import DRA_DRIVER_LABEL, SEPARATE_DRA_LABEL
from .readiness import POLL_SECONDS

OPERATORS_LABELS = (*WATCHER_LABELS, DRA_DRIVER_LABEL)


def withdraw(cluster: Cluster, node: Node) -> list[str]:
    """Free the GPUs for a reset, and name the pods that are still there. Call it at each poll until there are none."""
    if node_marks.has_gpu_cluster(node):
        return keep_off(cluster, node)
    return _in_order(cluster, node, (), SEPARATE_DRA_LABEL) if SEPARATE_DRA_LABEL in node.labels else []


def keep_off(cluster: Cluster, node: Node) -> list[str]:
    """Do the same for a GPUCluster's pods, also ahead of one that has yet to label the node."""
    return _in_order(cluster, node, WATCHER_LABELS, DRA_DRIVER_LABEL)


def restore(cluster: Cluster, node: Node) -> None:
    """Undo `withdraw`, unless the Operator is being kept off the node."""
    if node_marks.has_gpu_cluster(node) or SEPARATE_DRA_LABEL in node.labels:
        change(cluster, node, node_marks.dra_restoration)


def await_gone(leaving: Iterable[Node], still_there: Callable[[Node], list[str]], seconds: float) -> list[str]:
    """Poll all the nodes together, and name the pods that have not left in time."""
    deadline, left = time.monotonic() + seconds, list(leaving)
    while True:
        found = [(node, pods) for node in left if (pods := still_there(node))]
        if not found or time.monotonic() > deadline:
            return [pod for _node, pods in found for pod in pods]
        left = [node for node, _pods in found]
        time.sleep(POLL_SECONDS)


def placed_by(cluster: Cluster, node: Node, labels: Sequence[str]) -> list[str]:
    pods = nodes.pods_on(cluster, node)
    return [nodes.pod_name(pod) for pod in pods if any(each in pod["spec"].get("nodeSelector", {}) for each in labels)]


def _in_order(cluster: Cluster, node: Node, first: Sequence[str], plugin: str) -> list[str]:
    change(cluster, node, lambda fresh: node_marks.dra_withdrawal(fresh, first))
    if holders := [nodes.pod_name(pod) for pod in nodes.pods_on(cluster, node) if claims.held(pod).needs_plugin]:
        return holders
    change(cluster, node, lambda fresh: node_marks.dra_withdrawal(fresh, [plugin]))
    return placed_by(cluster, node, [plugin])
