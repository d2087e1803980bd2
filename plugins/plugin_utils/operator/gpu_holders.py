"""Taking the Operator's pods off a node's GPUs for a reset, as NVIDIA's driver manager does for a new driver."""

from __future__ import annotations

from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import dcgm_pods, dra_pods, node_marks


def withdraw(cluster: Cluster, node: Node) -> list[str]:
    """Name the pods that are still there. This does not wait, so call it at each poll until there are none."""
    dcgm_pods.change(cluster, node, lambda fresh: node_marks.dcgm_pause(fresh, node_marks.HOLDER_LABELS))
    holders = dra_pods.placed_by(cluster, node, node_marks.HOLDER_LABELS)
    return list(dict.fromkeys([*holders, *dra_pods.withdraw(cluster, node)]))


def restore(cluster: Cluster, node: Node) -> None:
    dra_pods.restore(cluster, node)
    dcgm_pods.restore(cluster, node)
