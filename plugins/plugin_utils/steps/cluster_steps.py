"""The steps that run once for all hosts: the last part of preflight, and the GPU Operator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.basics import serial, versions
from ...module_utils.basics.findings import Finding, finding, some
from ...module_utils.basics.outcome import Outcome
from ..cluster import helm as helm_module
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from ..operator import node_marks, readiness, release
from ..reports import notes
from .context import Context
from .membership import match, shared_cluster
from .state import HostState

NO_CLUSTER = "GPU Operator skipped: no cluster is named; set baremetal_gpu_kubeconfig to use one."


def check_request(context: Context, with_operator: bool = True) -> dict[str, Any]:
    """Fail for all hosts if the request is refused on any. A host that does not answer is only left out."""
    fleet = context.fleet()
    refusals = {
        name: [state.fault] for name, state in fleet.items() if state.fault and state.fault.code != "host_unreachable"
    }
    if not refusals and (cluster := shared_cluster(context, fleet)):
        refusals = {name: [cause] for name, cause in match(cluster, fleet)[1].items() if cause.fatal}
        if not refusals and with_operator and context.settings["gpu_operator_enabled"]:
            with helm_module.for_cluster(cluster) as helm:
                release.plan(cluster, helm, context.settings.of("gpu_operator"))
    return refusal_for(refusals)


def refusal_for(refusals: Mapping[str, list[Finding]]) -> dict[str, Any]:
    if not refusals:
        return {}
    findings = {name: serial.dump(causes) for name, causes in refusals.items()}
    return {
        "failed": True,
        "msg": "\n".join([*notes.grouped(refusals), "No host was changed."]),
        "host_findings": findings,
    }


def operator(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    cluster = shared_cluster(context, fleet)
    if not cluster:
        return {"msg": NO_CLUSTER}
    outcome = Outcome()
    matched, findings = match(cluster, fleet)
    gpu_pods = [pod for pod in cluster.items("/api/v1/pods", fieldSelector=nodes.UNFINISHED) if nodes.uses_gpu(pod)]
    busy = {pod["spec"].get("nodeName") for pod in gpu_pods} - {None}
    busy |= {node.name for name, node in matched.items() if (host := fleet[name].host) and host.workload.gpu_jobs}
    # Labels come first, so that a new Operator never starts on a sick node.
    for name, node in matched.items():
        _mark(context, cluster, node, fleet[name], node.name in busy, outcome)
    options = context.settings.of("gpu_operator")
    if not options["enabled"]:
        return outcome.result(
            msg="GPU Operator skipped: gpu_operator_enabled is false.", host_findings=_lists(findings)
        )
    serving = {
        name: host for name, node in matched.items() if _should_serve(node, fleet[name]) and (host := fleet[name].host)
    }
    if matched and not serving:
        # Its own pods would land on nodes that still need their first reboot.
        return outcome.result(msg="GPU Operator skipped: no node is fit for it.", host_findings=_lists(findings))
    version = _release(context, cluster, sorted(busy), outcome)
    if context.apply:
        findings |= readiness.await_gpus(cluster, serving, options["namespace"], options["timeout"])
    return outcome.result(msg=f"GPU Operator {version}.", version=version, host_findings=_lists(findings))


def _mark(context: Context, cluster: Cluster, node: Node, state: HostState, busy: bool, outcome: Outcome) -> None:
    fault = state.fault.code if state.fault else None
    if state.stopped and state.host and state.host.loaded:
        busy = True  # A step failed, which says nothing against a driver that is serving.
    patch = node_marks.patch(node, context.settings["baremetal_gpu_label_prefix"], loaded_package(state), fault, busy)
    if patch:
        outcome.changes.append(f"label node {node.name}")
        labels = patch["metadata"]["labels"]
        outcome.show(f"node {node.name}", _lines({name: node.labels.get(name) for name in labels}), _lines(labels))
        if context.apply:
            cluster.patch(node.path, patch)


def loaded_package(state: HostState) -> str | None:
    """Return the package version of the loaded driver, or its bare version if its package is gone."""
    if not state.host or not state.host.loaded:
        return None
    installed = state.results.get("driver", {}).get("version") or ""
    return str(installed if versions.upstream(installed) == state.host.loaded.version else state.host.loaded.version)


def _should_serve(node: Node, state: HostState) -> bool:
    switched_off_by_user = (
        node.labels.get(node_marks.OPERANDS) == "false" and node_marks.KEPT_OFF not in node.annotations
    )
    return not state.fault and not (state.health and state.health.stalls_validator) and not switched_off_by_user


def _release(context: Context, cluster: Cluster, busy: list[str], outcome: Outcome) -> str:
    options = context.settings.of("gpu_operator")
    with helm_module.for_cluster(cluster) as helm:
        plan = release.plan(cluster, helm, options)
        if not plan.chart:
            return plan.version
        if plan.existing and plan.existing.status == "deployed" and (busy or context.variables.get("ansible_limit")):
            why = f"GPU jobs run on {some(busy)}" if busy else "the run is limited to some hosts"
            remedy = "Run again without --limit, when the jobs have ended."
            outcome.findings.append(
                finding("change_deferred", f"The Operator's release was not changed: {why}.", remedy=remedy)
            )
            return plan.existing.version
        outcome.changes.append(f"{'upgrade' if plan.existing else 'install'} the GPU Operator {plan.version}")
        outcome.show("GPU Operator chart", f"{plan.existing.version}\n" if plan.existing else "", f"{plan.version}\n")
        if context.apply:
            helm.install(
                options["release_name"],
                options["namespace"],
                plan.chart,
                plan.values,
                bool(plan.existing),
                options["timeout"],
            )
        return plan.version


def _lists(findings: Mapping[str, Finding]) -> dict[str, list[Finding]]:
    return {name: [cause] for name, cause in findings.items()}


def _lines(labels: Mapping[str, str | None]) -> str:
    return "".join(f"{name}={value}\n" for name, value in labels.items() if value is not None)
