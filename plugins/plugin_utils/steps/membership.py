"""Which cluster a run works with, and which of its Nodes each host is."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.basics.findings import Finding, Refusal, finding, some
from ..cluster.api import Cluster
from ..cluster.nodes import Node, Nodes
from .context import Context
from .state import HostState


def shared_cluster(context: Context, fleet: Mapping[str, HostState]) -> Cluster | None:
    examples = {state.cluster_settings: name for name, state in reversed(list(fleet.items())) if state.cluster_settings}
    if len(examples) > 1:
        raise Refusal(
            "invalid_setting",
            f"The baremetal_gpu_* or gpu_operator_* variables differ between {some(sorted(examples.values()))}.",
            remedy="Give all hosts of one run the same values, or use --limit to take one cluster at a time.",
        )
    return context.cluster


def match(cluster: Cluster, fleet: Mapping[str, HostState]) -> tuple[dict[str, Node], dict[str, Finding]]:
    known, matched, findings = Nodes.of(cluster), {}, {}
    for name, state in fleet.items():
        if not state.host:
            continue
        if node := known.find(state.host.system, state.operation.boot_id if state.operation else ""):
            matched[name] = node
        elif "kubernetes" in state.host.workload.schedulers:
            findings[name] = finding("node_not_found", f"No Node behind {cluster.kubeconfig} is this host.")
        else:
            findings[name] = finding("node_not_joined", "No kubelet runs on it.")
    return matched, findings
