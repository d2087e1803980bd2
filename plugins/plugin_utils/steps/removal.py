"""The steps of uninstall.yml."""

from __future__ import annotations

import time
from typing import Any

from ...module_utils.basics.findings import Refusal, finding, some
from ...module_utils.basics.outcome import Outcome
from ...module_utils.containerd.cri import HANDLER
from ...module_utils.maintenance.reboot import work_at_risk
from ..cluster import cordon, nodes
from ..cluster import helm as helm_module
from ..cluster.api import Cluster
from ..cluster.nodes import Nodes
from ..containerd import runtime
from ..operator import node_marks
from ..operator.readiness import POLL_SECONDS
from ..operator.release import POLICIES
from . import preflight
from .context import Context
from .membership import match, shared_cluster
from .state import HostState
from .whole_request import refusal_for


def leave_cluster(context: Context) -> dict[str, Any]:
    """Refuse if any host is at work; else take the Operator off these nodes, and away with the last of them."""
    fleet, outcome = context.fleet(), Outcome()
    cluster = shared_cluster(context, fleet)
    matched = match(cluster, fleet)[0] if cluster else {}
    refusals = {}
    for name, state in fleet.items():
        reasons = work_at_risk(state.host, scheduler_asked=name in matched) if state.host else []
        if (
            cluster
            and name in matched
            and (pods := [nodes.pod_name(pod) for pod in nodes.pods_on(cluster, matched[name]) if _is_gpu_work(pod)])
        ):
            reasons.append(f"it runs GPU pod {some(pods)}")
        if cause := state.fault or (
            reasons and finding("uninstall_refused", f"The host is not idle: {'; '.join(reasons)}.")
        ):
            refusals[name] = [cause]
    if refusals or not cluster:
        return refusal_for(refusals)
    prefix = context.settings["baremetal_gpu_label_prefix"]
    managed = {node.name for node in Nodes.of(cluster) if f"{prefix}/managed" in node.labels}
    last = not managed - {node.name for node in matched.values()}
    operator_stays = not last or next(cluster.items(POLICIES), None) is not None
    if last and context.settings["gpu_operator_enabled"]:
        with helm_module.for_cluster(cluster) as helm:
            for release in [each for each in helm.releases() if each.ours]:
                operator_stays = False
                outcome.changes.append(f"uninstall Helm release {release.name}")
                if context.apply:
                    helm.uninstall(release, context.settings["gpu_operator_timeout"])
    for node in matched.values():
        if patch := node_marks.removal(node, prefix, keep_operator_off=operator_stays):
            outcome.changes.append(f"unlabel node {node.name}")
            if context.apply:
                cordon.lift(cluster, nodes.Node(cluster.patch(node.path, patch)))
    if context.apply:
        _await_handler_unused(cluster, list(matched.values()), context.settings["gpu_operator_timeout"])
    return outcome.result()


def _uses_handler(pod: dict[str, Any]) -> bool:
    return str(pod["spec"].get("runtimeClassName", "")).startswith(HANDLER)


def _is_gpu_work(pod: dict[str, Any]) -> bool:
    return nodes.uses_gpu(pod) or (_uses_handler(pod) and not nodes.belongs_to_node(pod))


def _await_handler_unused(cluster: Cluster, leaving: list[nodes.Node], timeout: int) -> None:
    """A pod can be stopped only while its runtime is still installed."""
    deadline = time.monotonic() + timeout
    for node in leaving:
        while pods := [nodes.pod_name(pod) for pod in nodes.pods_on(cluster, node) if _uses_handler(pod)]:
            if time.monotonic() > deadline:
                raise Refusal("uninstall_refused", f"Node {node.name} still runs {some(pods)} on the nvidia handler.")
            time.sleep(POLL_SECONDS)


def uninstall(context: Context, state: HostState) -> dict[str, Any]:
    # containerd comes first: it must not be left with a handler whose program is gone.
    results = [runtime.remove(context.remote, preflight.containerd_options(context.settings), context.apply)]
    results.append(context.remote.call("host_uninstall", {}))
    state.note(results[-1])
    changes = [change for result in results for change in result["changes"]]
    return {
        "changed": bool(changes),
        "changes": changes,
        "diff": [each for result in results for each in result.get("diff", [])],
    }
