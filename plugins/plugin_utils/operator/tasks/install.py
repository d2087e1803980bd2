"""The tasks that label the nodes and bring the GPU Operator to serve them. They run once for all hosts."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, Refusal, some
from ....module_utils.health.assess import Health
from ...cluster import helm as helm_module
from ...cluster import lock, nodes
from ...cluster.helm import Helm
from ...cluster.nodes import Nodes
from ...reports import notes
from ...run.context import Context
from ...run.membership import nodes_of, shared_cluster
from ...run.state import HostState
from .. import (
    deferral,
    gpu_cluster,
    hand_made_mig,
    node_marks,
    operands,
    readiness,
    release,
    support,
    upgrade,
    values_diff,
)
from .labels import Labeller

NO_CLUSTER = "GPU Operator skipped: no cluster is named; set baremetal_gpu_kubeconfig to use one."
LETTING_OPERANDS_START = ("nvidia_driver", "nvidia_toolkit", "nvidia_containerd", "gpu_runtime", "gpu_operator")


def deploy(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    cluster = shared_cluster(context, fleet)
    if cluster and (ungated := [name for name, state in fleet.items() if not state.gated and not state.fault]):
        raise Refusal("health_unchecked", f"The health gate has not run on {some(ungated)}.")
    result: dict[str, Any] = Deployment(context, cluster, fleet).run() if cluster else {"msg": NO_CLUSTER}
    found = dict(result.get("host_findings", {}))
    if cluster and not context.profile.has_summary:  # The role's own gate has kept the sick hosts, to be labelled.
        for name, state in fleet.items():
            found[name] = [*serial.dump([each for each in state.findings if each.fatal]), *found.get(name, [])]
    causes = {name: [serial.load(Finding, each) for each in listed] for name, listed in found.items()}
    refused = {name: notes.brief(listed) for name, listed in causes.items() if any(each.fatal for each in listed)}
    return {**result, "host_findings": found, "refused": refused}


def protect_mig(context: Context) -> dict[str, Any]:
    """End preflight with this: an Operator starts its operands on a node as soon as containerd has the handler."""
    fleet = context.fleet() if context.has_cluster and context.profile.includes(*LETTING_OPERANDS_START) else {}
    surveyed = {
        name: serial.load(Health, each.plans["health"]) for name, each in fleet.items() if "health" in each.plans
    }
    partitioned = {name: fleet[name] for name, health in surveyed.items() if hand_made_mig.has_mig(health)}
    if not partitioned or not context.apply or not context.cluster:
        return {"changed": False}
    changed = False
    for name, node in nodes_of(Nodes.of(context.cluster), partitioned).items():
        if patch := hand_made_mig.patch(node, surveyed[name], fleet[name].mig_config, busy=True):
            context.cluster.patch(node.path, patch)
            changed = True
    return {"changed": changed}


class Deployment(Labeller):
    def run(self) -> dict[str, Any]:
        options = self.context.settings.of("gpu_operator")
        self.label_all(claim=True)  # First, so that a new Operator never starts on a sick node.
        self._mark_hand_made_mig()
        if not options["enabled"]:
            self.report_readiness()
            return self.result(msg="GPU Operator skipped: gpu_operator_enabled is false.")
        hosts = {name: host for name in self.matched if (host := self.fleet[name].host)}
        fit = {name: host for name, host in hosts.items() if _is_fit(self.fleet[name], self.context.apply)}
        serving = {name for name in fit if not node_marks.is_switched_off_by_user(self.matched[name])}
        if self.matched and not serving:  # Its own pods would land on nodes that still need their first reboot.
            self.report_readiness()
            return self.result(msg="GPU Operator skipped: no node is fit for it.")
        plan = self._release(options)
        self.outcome.findings += support.warnings(
            plan.version, ((host.system, self.matched[name]) for name, host in hosts.items())
        )
        self._restart_validators({self.matched[name].name for name in serving})
        if self.context.apply:
            found = readiness.await_gpus(self.cluster, fit, plan.namespace, options["timeout"])
            self.findings = found | self.findings | {name: each for name, each in found.items() if each.fatal}
            self.judged = {name: [] for name in fit}
        elif not self.outcome.changes:
            self.report_readiness()
        return self.result(
            msg=f"GPU Operator {plan.version}".strip() + (f", left to {plan.left_to}." if plan.left_to else ".")
        )

    def expects_gpu_cluster(self) -> bool:
        options = self.context.settings.of("gpu_operator")
        return bool(
            options["enabled"]
            and (gpu_cluster.asked_for(options) or next(self.cluster.items(release.GPU_CLUSTERS), None))
        )

    def _mark_hand_made_mig(self) -> None:
        marked = any(node_marks.MIG_MANAGER_KEPT_OFF in node.annotations for node in self.matched.values())
        if not marked and not any(hand_made_mig.has_mig(self.fleet[name].health) for name in self.matched):
            return
        labelled = nodes_of(Nodes.of(self.cluster), self.fleet)
        for name, node in labelled.items():
            state = self.fleet[name]
            if patch := hand_made_mig.patch(node, state.health, state.mig_config, node.name in self.busy):
                self.outcome.changes.append(f"set whether the MIG manager runs on {node.name}")
                if self.context.apply:
                    self.cluster.patch(node.path, patch)

    def _release(self, options: dict[str, Any]) -> release.Plan:
        drivers = {name: self.fleet[name].loaded_package or "" for name in self.matched}
        with helm_module.for_cluster(self.cluster) as helm:
            plan = release.plan(self.cluster, helm, options, self.matched.values(), drivers)
        if plan.left_to and release.has_settings(options):
            remedy = "Make the change there, and unset the gpu_operator_* variables that ask for it."
            self.outcome.findings.append(deferral.deferred(f"it is left to {plan.left_to}", remedy))
        if not plan.chart:
            self.outcome.findings += plan.findings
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
        if old and plan.serves and (reason := self._reason_to_wait(plan)):
            self.outcome.findings.append(reason)
            return release.Plan(plan.name, plan.namespace, old.version)
        self.outcome.changes += [f"let namespace {plan.namespace} run privileged pods"] if plan.opens_namespace else []
        self.outcome.changes.append(f"{'upgrade' if old else 'install'} the GPU Operator {plan.version}")
        self.outcome.findings += [*plan.findings, *plan.edits.findings()]
        before, after = values_diff.render(plan.old_values, plan.values)
        self.outcome.show(
            "GPU Operator", f"chart: {old.version}\n{before}" if old else "", f"chart: {plan.version}\n{after}"
        )
        if self.context.apply:
            upgrade.apply(self.cluster, helm, plan, plan.chart, self.context.settings["gpu_operator_timeout"])
        return plan

    def _reason_to_wait(self, plan: release.Plan) -> Finding | None:
        if self.context.variables.get("ansible_limit"):
            return deferral.deferred("the run is limited to some hosts", "Run again without --limit.")
        known = Nodes.of(self.cluster)
        partitioned = [
            node.name
            for name, node in nodes_of(known, self.fleet).items()
            if hand_made_mig.is_undone_by_restart(node, self.fleet[name].health)
        ]
        # Jobs may have started while this run waited for the lock.
        return deferral.reason(plan, known, self._busy_nodes(), partitioned)

    def _restart_validators(self, node_names: set[str]) -> None:
        """A validator that has given up on its host never looks at it again."""
        for name, pod in operands.validators(self.cluster):
            stuck = operands.stuck(self.cluster, pod) if name in node_names else None
            if stuck and operands.GAVE_UP_ON_HOST in stuck.last_words:
                self.outcome.changes.append(f"restart the validator on {name}")
                if self.context.apply:
                    self.cluster.delete(nodes.pod_path(pod))


def _is_fit(state: HostState, applied: bool) -> bool:
    under_maintenance = state.operation and state.operation.is_in_maintenance
    is_current = applied or not state.touched  # What check mode has left undone may be just what mends it.
    stalls = is_current and state.health and state.health.stalls_validator
    return not under_maintenance and not state.fault and not stalls
