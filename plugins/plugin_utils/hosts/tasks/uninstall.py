"""The tasks of uninstall.yml."""

from __future__ import annotations

import time
from typing import Any

from ....module_utils.basics.findings import Finding, Refusal, finding, some
from ....module_utils.basics.outcome import Outcome
from ....module_utils.containerd.cri import HANDLER
from ....module_utils.maintenance.reboot import Permission, objections
from ...cluster import claims, cordon, nodes, quarantine_condition
from ...cluster import helm as helm_module
from ...cluster.api import Cluster
from ...cluster.nodes import Node, Nodes
from ...operator import dra_pods, node_marks, operands
from ...operator.readiness import POLL_SECONDS
from ...operator.release import GPU_CLUSTERS, POLICIES
from ...pools.store import Pools
from ...run import components
from ...run.context import Context
from ...run.membership import by_pool, match, shared_cluster
from ...run.state import HostState
from ...run.whole_request import refusal_for


def leave_cluster(context: Context) -> dict[str, Any]:
    """Refuse if any host is at work; else take the Operator off these nodes, and away with the last of them."""
    fleet, outcome = context.fleet(), Outcome()
    cluster = shared_cluster(context, fleet)
    matched = match(cluster, fleet)[0] if cluster else {}
    refusals = {
        name: [cause] for name, state in fleet.items() if (cause := _objection(cluster, state, matched.get(name)))
    }
    if refusals or not cluster:
        return refusal_for(refusals)
    prefix, leaving = context.settings["baremetal_gpu_label_prefix"], {node.name for node in matched.values()}
    staying = [node for node in Nodes.of(cluster) if f"{prefix}/managed" in node.labels and node.name not in leaving]
    operator_stays = bool(staying) or not _remove_operator(context, cluster, outcome)
    for node in matched.values():
        if patch := node_marks.removal(node, prefix, keep_operator_off=operator_stays):
            outcome.changes.append(f"unlabel node {node.name}")
            if context.apply:
                quarantine_condition.clear(cluster, node)
                cordon.forget(cluster, Node(cluster.patch(node.path, patch)))
    pools = Pools(cluster, [], context.apply)
    for name in by_pool(fleet).keys() - {node.labels.get(f"{prefix}/pool") for node in staying}:
        pools.delete(name)
    if context.apply:
        _remove_dra_pods(cluster, list(matched.values()), operator_stays, context.settings["gpu_operator_timeout"])
        _await_handler_unused(cluster, list(matched.values()), context.settings["gpu_operator_timeout"])
    return outcome.result()


def _objection(cluster: Cluster | None, state: HostState, node: Node | None) -> Finding | None:
    if state.fault or not state.host:
        return state.fault
    slurm = state.host_status.slurm
    asked = [*(["kubernetes"] if node else []), *(["slurm"] if slurm and not slurm.problem else [])]
    reasons = objections(state.host, Permission("", asked, control_plane=True, excused=state.policy.excused))
    if slurm and slurm.jobs:
        reasons.append(f"it runs {some(slurm.jobs.values())}")
    elif slurm and not slurm.problem and not slurm.cordoned:
        reasons.append("it is not drained in Slurm, which could start a job on it")
    if (
        cluster
        and node
        and (pods := [nodes.pod_name(pod) for pod in nodes.pods_on(cluster, node) if _is_gpu_work(pod)])
    ):
        reasons.append(f"it runs GPU pod {some(pods)}")
    elif cluster and node and node_marks.has_gpu_cluster(node) and (pods := _claimants(nodes.pods_on(cluster, node))):
        reasons.append(f"pod {some(pods)} has a claim, and could not end once the DRA driver is gone")
    if state.operation and state.operation.is_in_maintenance:
        reasons.append("it is in maintenance")
    return finding("uninstall_refused", f"The host is not idle: {'; '.join(reasons)}.") if reasons else None


def _remove_operator(context: Context, cluster: Cluster, outcome: Outcome) -> bool:
    """Uninstall the release if it is ours, and tell whether the cluster is then without an Operator."""
    gone = not any(next(cluster.items(path), None) for path in (POLICIES, GPU_CLUSTERS))
    if context.settings["gpu_operator_enabled"]:
        with helm_module.for_cluster(cluster) as helm:
            for release in [each for each in helm.releases() if each.ours]:
                _refuse_to_strand_claims(cluster)
                gone = True
                outcome.changes.append(f"uninstall Helm release {release.name}")
                if context.apply:
                    helm.uninstall(release, context.settings["gpu_operator_timeout"])
    return gone


def _claimants(pods: list[dict[str, Any]]) -> list[str]:
    """Name the pods that need the DRA plugin to end, but for the Operator's own, which it removes first."""
    return [nodes.pod_name(pod) for pod in pods if claims.held(pod).needs_plugin and not claims.is_the_operators(pod)]


def _refuse_to_strand_claims(cluster: Cluster) -> None:
    """A GPUCluster also serves the nodes that are not the collection's."""
    if next(cluster.items(GPU_CLUSTERS), None):
        running = cluster.items("/api/v1/pods", fieldSelector=nodes.UNFINISHED)
        if pods := _claimants(claims.resolve(cluster, (pod for pod in running if pod["spec"].get("nodeName")))):
            evidence = f"Pod {some(pods)} has a claim, and could not end once the Operator's DRA driver is gone."
            raise Refusal("uninstall_refused", evidence)


def _remove_dra_pods(cluster: Cluster, matched: list[Node], operator_stays: bool, timeout: int) -> None:
    """They keep the driver open. Where the Operator has been uninstalled, its hook has removed them in order."""
    leaving = list(filter(node_marks.has_gpu_cluster, matched))

    def still_there(node: Node) -> list[str]:
        if operator_stays:
            return dra_pods.keep_off(cluster, node)
        return dra_pods.placed_by(cluster, node, dra_pods.OPERATORS_LABELS)

    if pods := dra_pods.await_gone(leaving, still_there, timeout):
        raise Refusal("uninstall_refused", f"Pod {some(pods)} has not left, and the DRA driver has to go last.")
    # These would pass the node off as one with DRA.
    for node in () if operator_stays else leaving:
        cluster.patch(node.path, {"metadata": {"labels": dict.fromkeys(dra_pods.OPERATORS_LABELS)}})


def _uses_handler(pod: dict[str, Any]) -> bool:
    return str(pod["spec"].get("runtimeClassName", "")).startswith(HANDLER)


def _is_gpu_work(pod: dict[str, Any]) -> bool:
    return nodes.uses_gpu(pod) or (
        _uses_handler(pod) and not (nodes.belongs_to_node(pod) or operands.is_cuda_test(pod))
    )


def _await_handler_unused(cluster: Cluster, leaving: list[nodes.Node], timeout: int) -> None:
    """A pod can be stopped only while its runtime is still installed."""
    deadline = time.monotonic() + timeout
    for node in leaving:
        while pods := [pod for pod in nodes.pods_on(cluster, node) if _uses_handler(pod)]:
            if time.monotonic() > deadline:
                names = some(map(nodes.pod_name, pods))
                raise Refusal("uninstall_refused", f"Node {node.name} still runs {names} on the nvidia handler.")
            # While CUDA fails, the validator's test pod never ends, and no label removes it.
            for pod in filter(operands.is_cuda_test, pods):
                cluster.delete(nodes.pod_path(pod))
            time.sleep(POLL_SECONDS)


def remove_components(context: Context, state: HostState) -> dict[str, Any]:
    results = [each.remove(context, state) for each in reversed(components.TABLE) if each.remove]
    changes = [change for result in results for change in result["changes"]]
    return {
        "changed": bool(changes),
        "changes": changes,
        "diff": [each for result in results for each in result.get("diff", [])],
    }
