"""The steps of uninstall.yml."""

from __future__ import annotations

from typing import Any

from ...module_utils.basics.findings import finding, some
from ...module_utils.basics.outcome import Outcome
from ...module_utils.maintenance.reboot import work_at_risk
from ..cluster import cordon, nodes
from ..cluster import helm as helm_module
from ..cluster.nodes import Nodes
from ..containerd import runtime
from ..operator import node_marks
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
            and (pods := [nodes.pod_name(pod) for pod in nodes.pods_on(cluster, matched[name]) if nodes.uses_gpu(pod)])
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
    if last and context.settings["gpu_operator_enabled"]:
        with helm_module.for_cluster(cluster) as helm:
            for release in [each for each in helm.releases() if each.ours]:
                outcome.changes.append(f"uninstall Helm release {release.name}")
                if context.apply:
                    helm.uninstall(release, context.settings["gpu_operator_timeout"])
    for node in matched.values():
        if patch := node_marks.removal(node, prefix, keep_operator_off=not last):
            outcome.changes.append(f"unlabel node {node.name}")
            if context.apply:
                cordon.lift(cluster, nodes.Node(cluster.patch(node.path, patch)))
    return outcome.result()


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
