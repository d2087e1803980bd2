"""The step that labels the nodes and brings the GPU Operator to serve them. It runs once for all hosts."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from ...module_utils.basics.findings import finding, some
from ..cluster import helm as helm_module
from ..cluster import lock, nodes
from ..cluster.helm import Helm
from ..cluster.nodes import Node
from ..operator import node_marks, operands, readiness, release, support, upgrade, values
from .context import Context
from .labels import Labeller
from .membership import shared_cluster
from .state import HostState

NO_CLUSTER = "GPU Operator skipped: no cluster is named; set baremetal_gpu_kubeconfig to use one."


def operator(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    cluster = shared_cluster(context, fleet)
    return OperatorStep(context, cluster, fleet).run() if cluster else {"msg": NO_CLUSTER}


class OperatorStep(Labeller):
    def run(self) -> dict[str, Any]:
        options = self.context.settings.of("gpu_operator")
        self.label_all(claim=True)  # First, so that a new Operator never starts on a sick node.
        if not options["enabled"]:
            return self.result(msg="GPU Operator skipped: gpu_operator_enabled is false.")
        hosts = {name: host for name in self.matched if (host := self.fleet[name].host)}
        serving = {name: host for name, host in hosts.items() if _should_serve(self.matched[name], self.fleet[name])}
        if self.matched and not serving:  # Its own pods would land on nodes that still need their first reboot.
            return self.result(msg="GPU Operator skipped: no node is fit for it.")
        plan = self._release(options)
        self.outcome.findings += support.warnings(
            plan.version, ((host.system, self.matched[name]) for name, host in hosts.items())
        )
        self._restart_validators({self.matched[name].name for name in serving})
        if self.context.apply:
            self.findings |= readiness.await_gpus(self.cluster, serving, plan.namespace, options["timeout"])
        return self.result(
            msg=f"GPU Operator {plan.version}".strip() + (f", left to {plan.left_to}." if plan.left_to else ".")
        )

    def _release(self, options: dict[str, Any]) -> release.Plan:
        with helm_module.for_cluster(self.cluster) as helm:
            plan = release.plan(self.cluster, helm, options, self.matched.values())
        if plan.left_to and release.has_wishes(options):
            self._defer(f"it is left to {plan.left_to}", "Make the change there, and unset the gpu_operator_* wishes.")
        if not plan.chart:
            return plan
        guard = (
            lock.held(self.cluster, self.context.run_name, options["timeout"]) if self.context.apply else nullcontext()
        )
        with guard, helm_module.for_cluster(self.cluster) as helm:
            # The run that had the lock may have made this very change.
            return self._change_release(helm, release.plan(self.cluster, helm, options, self.matched.values()))

    def _change_release(self, helm: Helm, plan: release.Plan) -> release.Plan:
        old = plan.existing
        if not plan.chart:
            return plan
        if old and old.status == "deployed":
            unchanged = release.Plan(plan.name, plan.namespace, old.version)
            if self.context.variables.get("ansible_limit"):
                self._defer("the run is limited to some hosts", "Run again without --limit.")
                return unchanged
            if self.busy and values.disturbs_jobs(plan.old_values, plan.values):
                self._defer(f"these values could disturb the GPU jobs on {some(sorted(self.busy))}", "")
                return unchanged
        self.outcome.changes.append(f"{'upgrade' if old else 'install'} the GPU Operator {plan.version}")
        # Names only: values can be secrets.
        changed = "".join(f"{'.'.join(path)}\n" for path in values.differences(plan.old_values, plan.values))
        self.outcome.show("GPU Operator", f"{old.version}\n" if old else "", f"{plan.version}\n{changed}")
        if self.context.apply:
            upgrade.apply(self.cluster, helm, plan, plan.chart, self.context.settings["gpu_operator_timeout"])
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


def _should_serve(node: Node, state: HostState) -> bool:
    switched_off_by_user = (
        node.labels.get(node_marks.OPERANDS) == "false" and node_marks.KEPT_OFF not in node.annotations
    )
    in_a_window = state.operation and state.operation.has_window
    return (
        not in_a_window
        and not state.fault
        and not (state.health and state.health.stalls_validator)
        and not switched_off_by_user
    )
