"""Waiting until nodes offer their GPUs. The ClusterPolicy says "ready" even with no GPU node, so it is not asked."""

from __future__ import annotations

import time
from collections.abc import Mapping

from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.host.observation import Observation
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node, Nodes
from . import operands
from .operands import Stuck

POLL_SECONDS = 2


def await_gpus(
    cluster: Cluster, hosts: Mapping[str, Observation], namespace: str, timeout: float
) -> dict[str, Finding]:
    """Return a finding for each host whose GPUs did not become allocatable in time."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            known = Nodes.of(cluster)
            late = {
                name: node for name, host in hosts.items() if not offers(node := known.find(name, host.system), host)
            }
            if not late or time.monotonic() > deadline:
                return {name: _explain(cluster, node, hosts[name], namespace) for name, node in late.items()}
        except Refusal:
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def offers(node: Node | None, host: Observation) -> bool:
    return node is not None and node.ready and node.allocatable_gpus >= len(host.own_gpus)


def _explain(cluster: Cluster, node: Node | None, host: Observation, namespace: str) -> Finding:
    if not node:
        return finding("node_not_found", f"No Node reports boot {host.system.boot_id}.")
    pods = [pod for pod in nodes.pods_on(cluster, node) if pod["metadata"]["namespace"] == namespace]
    return not_allocatable(node, host, operands.first_stuck(cluster, pods))


def not_allocatable(node: Node, host: Observation, stuck: Stuck | None) -> Finding:
    cause = stuck.describe() if stuck else "no pod of the Operator is stuck there, so check that it deploys any"
    count = f"Node {node.name} offers {node.allocatable_gpus} of {len(host.own_gpus)} GPUs"
    return finding("gpus_not_allocatable", f"{count}; {cause if node.ready else 'it is not Ready'}.")
