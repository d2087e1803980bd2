"""What a node served before its maintenance, and whether it serves that again."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import node_marks, operands


def note(cluster: Cluster, node: Node, operation: Operation) -> Operation:
    """Add what the node offers now, and so must offer again."""
    return replace(operation, served_gpus=max(operation.served_gpus, node.allocatable_gpus))


def revive(cluster: Cluster, node: Node) -> None:
    """Undo what keeps a node that was sick from offering its GPUs."""
    if patch := node_marks.readmission(node):
        cluster.patch(node.path, patch)
    # A validator that has given up on its host never looks at it again.
    for pod in nodes.pods_on(cluster, node):
        if operands.is_unready_validator(pod):
            cluster.delete(nodes.pod_path(pod))


def awaited(cluster: Cluster, node: Node, seen: Observation, operation: Operation) -> str:
    """Say what the node still lacks after its reboot."""
    if not node.ready or node.identity != (seen.system.uuid, seen.system.boot_id):
        return f"Node {node.name} to be Ready"
    if operation.mig_config and not operation.failure:
        if node.labels.get(node_marks.MIG_CONFIG) != operation.mig_config:
            node = Node(cluster.patch(node.path, node_marks.mig_marks(operation.mig_config)))
        if node.labels.get(node_marks.MIG_STATE) != "success":
            return f"the MIG manager, whose state is {node.labels.get(node_marks.MIG_STATE, 'unset')}"
    due = min(operation.served_gpus, len(seen.own_gpus))
    if node.allocatable_gpus < due and node.labels.get(node_marks.OPERANDS) != "false":
        return f"Node {node.name} to offer its GPUs ({node.allocatable_gpus} of {due})"
    return ""
