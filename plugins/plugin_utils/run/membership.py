"""Which cluster a run works with, which of its Nodes each host is, and which hosts share a pool."""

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


def by_pool(fleet: Mapping[str, HostState]) -> dict[str, dict[str, HostState]]:
    pools: dict[str, dict[str, HostState]] = {}
    for name, state in fleet.items():
        if state.pool:
            pools.setdefault(state.pool, {})[name] = state
    return pools


def nodes_of(
    known: Nodes, fleet: Mapping[str, HostState], slot_keys: Mapping[str, str] | None = None
) -> dict[str, Node]:
    """Match every host that can be matched, also one that does not answer."""
    found = {
        name: known.find(
            name, state.host.system if state.host else None, state.operation, (slot_keys or {}).get(name, "")
        )
        for name, state in fleet.items()
    }
    return {name: node for name, node in found.items() if node}


def only_finishes(fleet: Mapping[str, HostState]) -> bool:
    """Tell whether the run must take no further node."""
    return any(state.misspelt_guards for state in fleet.values())


def match(
    cluster: Cluster, fleet: Mapping[str, HostState], known: Nodes | None = None
) -> tuple[dict[str, Node], dict[str, Finding]]:
    """Match the hosts that answered, and say why the others of them have no Node."""
    seen = {name: state for name, state in fleet.items() if state.host}
    matched, findings = nodes_of(Nodes.of(cluster) if known is None else known, seen), {}
    for name, state in seen.items():
        if name in matched or not state.host:
            continue
        if "kubernetes" in state.host.workload.schedulers:
            findings[name] = finding("node_not_found", f"No Node behind {cluster.credentials} is this host.")
        elif not _serves_otherwise(state):
            findings[name] = finding("node_not_joined", "No kubelet runs on it.")
    return matched, findings


def _serves_otherwise(state: HostState) -> bool:
    """In a mixed inventory, a host of Slurm, Docker or Podman is not on its way into the cluster."""
    engines = {"docker", "podman"} & (state.plans | state.results).get("runtimes", {}).get("runtimes", {}).keys()
    return bool(engines or (state.host and state.host.workload.schedulers))
