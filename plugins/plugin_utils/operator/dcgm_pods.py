"""Taking the Operator's DCGM engine and exporter off a node while DCGM's diagnostic runs there.

A host may have only one engine. What was switched off is noted on the Node in the same patch, so any later run can
restore it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..cluster import nodes
from ..cluster.api import Cluster, retrying
from ..cluster.nodes import Node
from . import node_marks


def pause(cluster: Cluster, node: Node) -> bool:
    """Tell whether the pods are gone. This does not wait, so call it at each poll until they are."""
    change(cluster, node, node_marks.dcgm_pause)
    # One that is ending still has its engine.
    selectors = (pod["spec"].get("nodeSelector", {}) for pod in nodes.pods_on(cluster, node))
    return not any(label in selector for selector in selectors for label in node_marks.DCGM_LABELS)


def restore(cluster: Cluster, node: Node) -> None:
    """Undo `pause`. The Node is read afresh, and written to only if it is paused."""
    change(cluster, node, node_marks.dcgm_restoration)


def change(cluster: Cluster, node: Node, patch_for: Callable[[Node], dict[str, Any] | None]) -> None:
    def attempt() -> None:
        # With the version, the patch fails if someone has changed a label in between.
        if (raw := cluster.get(node.path)) and (patch := patch_for(Node(raw))):
            cluster.patch(node.path, {"metadata": patch["metadata"] | {"resourceVersion": Node(raw).version}})

    retrying(attempt)
