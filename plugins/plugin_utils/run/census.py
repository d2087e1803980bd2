"""What plans and rounds both count: a pool's nodes outside the run, and what holds a node up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...module_utils.maintenance import reboot
from ...module_utils.maintenance.operation import IMMEDIATE
from ...module_utils.maintenance.reboot import Permission
from ..cluster import claims, nodes, pods
from ..cluster.api import Cluster
from ..cluster.nodes import Node, Nodes
from ..cluster.pods import Pod
from ..maintenance.schedulers import kubernetes
from ..maintenance.slots import Member
from . import peers
from .context import Context
from .state import HostState

# A page of pods has those of about this many nodes, so fewer nodes are cheaper to ask one by one.
NODES_PER_PAGE = 16


def outsiders(context: Context, known: Nodes, matched: Mapping[str, Node]) -> list[Member]:
    """Return the Nodes that are none of the run's hosts, and the inventory's other hosts that have no Node."""
    label = f"{context.settings['baremetal_gpu_label_prefix']}/pool"
    ours = {node.name for node in matched.values()}
    strangers = [node for node in known if node.name not in ours]
    named = {node.host_name for node in strangers}
    return [
        *(_stranger(node, node.labels.get(label, "")) for node in strangers),
        *(
            Member(each.name, each.pool, out=each.out, in_maintenance=each.in_maintenance)
            for each in peers.known(context)
            if each.name not in named
        ),
    ]


def _stranger(node: Node, pool: str) -> Member:
    return Member(
        node.name, pool, "", node.is_out, node.is_control_plane, why_out=node.why_out, outside_name=node.host_name
    )


def pod_jobs(
    context: Context, fleet: Mapping[str, HostState], matched: Mapping[str, Node], size: int, fresh: bool
) -> dict[str, list[Pod]]:
    """Return each host's jobs, in a cluster of `size` nodes.

    Which pods hold a GPU is known from the hosts' observations, so that counts only while those are `fresh`.
    """
    hosts = {node.name: name for name, node in matched.items()}
    jobs: dict[str, list[Pod]] = {}
    for pod in _pods(context.cluster, list(matched.values()), size) if context.cluster else ():
        if name := hosts.get(pod["spec"].get("nodeName")):
            state = fleet[name]
            work = state.host.workload.excusing(state.policy.excused) if fresh and state.host else None
            holding = work.gpu_job_pods.values() if work else ()
            jobs.setdefault(name, []).extend(pods.sort([pod], state.policy.interruptible, holding, size == 1).jobs)
    return jobs


def _pods(cluster: Cluster, wanted: list[Node], size: int) -> Iterable[Pod]:
    if len(wanted) * NODES_PER_PAGE <= size:
        return [pod for node in wanted for pod in nodes.pods_on(cluster, node)]
    names, everywhere = {node.name for node in wanted}, cluster.items("/api/v1/pods", fieldSelector=nodes.UNFINISHED)
    return claims.resolve(cluster, (pod for pod in everywhere if pod["spec"].get("nodeName") in names))


def permission(state: HostState, node: Node | None, mode: str) -> Permission:
    """Return what a reboot would be allowed, once the schedulers have been asked about their own jobs."""
    excused = list(state.host.workload.gpu_job_pods.values()) if state.host and node else []
    asked = ["slurm", *(["kubernetes"] if node else [])]
    return Permission("", asked, excused, state.policy.control_plane, mode == IMMEDIATE, excused=state.policy.excused)


def vetoes(context: Context, state: HostState, node: Node | None, mode: str) -> list[str]:
    """Return why no wait would make the host fit for a reboot."""
    prefix = context.settings["baremetal_gpu_label_prefix"]
    of_host = reboot.vetoes(state.host, permission(state, node, mode)) if state.host else []
    return of_host + (kubernetes.vetoes(node, state.policy, prefix) if node else [])
