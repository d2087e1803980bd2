"""The step that labels the nodes and brings the GPU Operator to serve them. It runs once for all hosts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Finding, finding, some
from ...module_utils.basics.outcome import Outcome
from ...module_utils.maintenance.operation import RECONFIGURE
from ..cluster import helm as helm_module
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from ..operator import node_marks, operands, readiness, release, support, upgrade, values
from .context import Context
from .membership import match, shared_cluster
from .state import HostState

NO_CLUSTER = "GPU Operator skipped: no cluster is named; set baremetal_gpu_kubeconfig to use one."


def operator(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    cluster = shared_cluster(context, fleet)
    return OperatorStep(context, cluster, fleet, *match(cluster, fleet)).run() if cluster else {"msg": NO_CLUSTER}


@dataclass
class OperatorStep:
    context: Context
    cluster: Cluster
    fleet: Mapping[str, HostState]
    matched: dict[str, Node]
    findings: dict[str, Finding]
    outcome: Outcome = field(default_factory=Outcome)

    def run(self) -> dict[str, Any]:
        busy, options = self._busy_nodes(), self.context.settings.of("gpu_operator")
        # Labels come first, so that a new Operator never starts on a sick node.
        for name, node in self.matched.items():
            self._mark(name, node, node.name in busy)
        if not options["enabled"]:
            return self._result("GPU Operator skipped: gpu_operator_enabled is false.")
        hosts = {name: host for name in self.matched if (host := self.fleet[name].host)}
        serving = {name: host for name, host in hosts.items() if _should_serve(self.matched[name], self.fleet[name])}
        if self.matched and not serving:  # Its own pods would land on nodes that still need their first reboot.
            return self._result("GPU Operator skipped: no node is fit for it.")
        plan = self._release(options, sorted(busy))
        self.outcome.findings += support.warnings(
            plan.version, ((host.system, self.matched[name]) for name, host in hosts.items())
        )
        self._restart_validators({self.matched[name].name for name in serving})
        if self.context.apply:
            self.findings |= readiness.await_gpus(self.cluster, serving, plan.namespace, options["timeout"])
        return self._result(
            f"GPU Operator {plan.version}".strip() + (f", left to {plan.left_to}." if plan.left_to else ".")
        )

    def _busy_nodes(self) -> set[str]:
        pods = self.cluster.items("/api/v1/pods", fieldSelector=nodes.UNFINISHED)
        busy = {pod["spec"]["nodeName"] for pod in pods if nodes.uses_gpu(pod) and "nodeName" in pod["spec"]}
        return busy | {
            node.name
            for name, node in self.matched.items()
            if (host := self.fleet[name].host) and host.workload.gpu_jobs
        }

    def _mark(self, name: str, node: Node, busy: bool) -> None:
        state, prefix = self.fleet[name], self.context.settings["baremetal_gpu_label_prefix"]
        # A step that failed says nothing against a driver that is serving, and a rollout needs the operands to end.
        in_rollout = state.operation is not None and state.operation.purpose == RECONFIGURE
        untouchable = busy or in_rollout or bool(state.stopped and state.host and state.host.loaded)
        patch = node_marks.patch(
            node, prefix, _loaded_package(state), state.fault.code if state.fault else None, untouchable
        )
        if state.mig_config and state.mig_config != node.labels.get(node_marks.MIG_CONFIG):
            if busy or node.allocatable_gpus:  # Repartitioning ends whatever runs on the GPUs.
                self.findings[name] = finding("change_staged", f"MIG layout {state.mig_config} is staged.")
            else:
                patch = values.merged(patch or {}, node_marks.mig_marks(state.mig_config))
        if patch:
            labels = patch["metadata"]["labels"]
            self.outcome.changes.append(f"label node {node.name}")
            self.outcome.show(
                f"node {node.name}", _lines({each: node.labels.get(each) for each in labels}), _lines(labels)
            )
            if self.context.apply:
                self.cluster.patch(node.path, patch)

    def _release(self, options: dict[str, Any], busy: list[str]) -> release.Plan:
        with helm_module.for_cluster(self.cluster) as helm:
            plan = release.plan(self.cluster, helm, options, self.matched.values())
            if plan.left_to and release.has_wishes(options):
                self._defer(
                    f"it is left to {plan.left_to}", "Make the change there, and unset the gpu_operator_* wishes."
                )
            if not plan.chart:
                return plan
            old = plan.existing
            if old and old.status == "deployed":
                unchanged = release.Plan(plan.name, plan.namespace, old.version)
                if self.context.variables.get("ansible_limit"):
                    self._defer("the run is limited to some hosts", "Run again without --limit.")
                    return unchanged
                if busy and values.disturbs_jobs(plan.old_values, plan.values):
                    self._defer(f"these values could disturb the GPU jobs on {some(busy)}", "")
                    return unchanged
            self.outcome.changes.append(f"{'upgrade' if old else 'install'} the GPU Operator {plan.version}")
            # Names only: values can be secrets.
            changed = "".join(f"{'.'.join(path)}\n" for path in values.differences(plan.old_values, plan.values))
            self.outcome.show("GPU Operator", f"{old.version}\n" if old else "", f"{plan.version}\n{changed}")
            if self.context.apply:
                upgrade.apply(self.cluster, helm, plan, plan.chart, options["timeout"])
            return plan

    def _restart_validators(self, node_names: set[str]) -> None:
        """A validator that has given up on its host never looks at it again."""
        for name, pod in operands.validators(self.cluster).items():
            stuck = operands.stuck(self.cluster, pod) if name in node_names else None
            if stuck and operands.GAVE_UP_ON_HOST in stuck.last_words:
                self.outcome.changes.append(f"restart the validator on {name}")
                if self.context.apply:
                    self.cluster.delete(nodes.pod_path(pod))

    def _defer(self, why: str, remedy: str) -> None:
        self.outcome.findings.append(
            finding("change_deferred", f"The Operator's release was not changed: {why}.", remedy=remedy)
        )

    def _result(self, message: str) -> dict[str, Any]:
        return self.outcome.result(msg=message, host_findings={name: [cause] for name, cause in self.findings.items()})


def _loaded_package(state: HostState) -> str | None:
    """Return the package version of the loaded driver, or its bare version if its package is gone."""
    if not state.host or not state.host.loaded:
        return None
    installed = state.driver_package
    return installed if versions.upstream(installed) == state.host.loaded.version else state.host.loaded.version


def _should_serve(node: Node, state: HostState) -> bool:
    switched_off_by_user = (
        node.labels.get(node_marks.OPERANDS) == "false" and node_marks.KEPT_OFF not in node.annotations
    )
    return not state.fault and not (state.health and state.health.stalls_validator) and not switched_off_by_user


def _lines(labels: Mapping[str, str | None]) -> str:
    return "".join(f"{name}={value}\n" for name, value in labels.items() if value is not None)
