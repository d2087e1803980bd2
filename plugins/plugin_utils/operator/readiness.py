"""Waiting until nodes offer their GPUs. The ClusterPolicy says "ready" even with no GPU node, so it is not asked."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.host.observation import Observation
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node, Nodes

POLL_SECONDS = 2


def await_gpus(
    cluster: Cluster, hosts: Mapping[str, Observation], namespace: str, timeout: float
) -> dict[str, Finding]:
    """Return a finding for each host whose GPUs did not become allocatable in time."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            known = Nodes.of(cluster)
            late = {name: node for name, host in hosts.items() if not _offers(node := known.find(host.system), host)}
            if not late or time.monotonic() > deadline:
                return {name: _explain(cluster, node, hosts[name], namespace) for name, node in late.items()}
        except Refusal:
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def stuck_at(pod: Mapping[str, Any]) -> str | None:
    """Name the first container of a pod that has not done its part, and its state."""
    status = pod["status"]
    for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        if not each["ready"]:
            reasons = [detail.get("reason", state) for state, detail in each["state"].items()]
            return f"{nodes.pod_name(pod)} is at {each['name']} ({', '.join(reasons)})"
    return None if status.get("containerStatuses") else f"{nodes.pod_name(pod)} has not started"


def _offers(node: Node | None, host: Observation) -> bool:
    return node is not None and node.ready and node.allocatable_gpus >= len(host.own_gpus)


def _explain(cluster: Cluster, node: Node | None, host: Observation, namespace: str) -> Finding:
    if not node:
        return finding("node_not_found", f"No Node reports boot {host.system.boot_id}.")
    pods = [pod for pod in nodes.pods_on(cluster, node) if pod["metadata"]["namespace"] == namespace]
    pods.sort(key=lambda pod: "validator" not in pod["metadata"]["name"])  # The other operands wait for it.
    cause = next(
        filter(None, map(stuck_at, pods)), "no pod of the Operator is stuck there, so check that it deploys any"
    )
    count = f"Node {node.name} offers {node.allocatable_gpus} of {len(host.own_gpus)} GPUs"
    return finding("gpus_not_allocatable", f"{count}; {cause if node.ready else 'it is not Ready'}.")
