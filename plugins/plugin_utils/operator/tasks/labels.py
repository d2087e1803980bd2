"""Keeping the Nodes' labels, and the NodePools' counts, true to what the hosts run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils.basics.codes.entry import WARNING
from ....module_utils.basics.findings import Finding, finding
from ....module_utils.basics.outcome import Outcome
from ....module_utils.health import waivers
from ....module_utils.pools.status import PoolStatus
from ...cluster import claims, nodes, pods
from ...cluster.api import Cluster
from ...cluster.nodes import Node, Nodes
from ...maintenance.schedulers import kubernetes
from ...run import peers, pool_copies
from ...run.context import Context
from ...run.membership import by_pool, match, shared_cluster
from ...run.state import HostState
from .. import diagnosis, dra, dra_pods, node_marks, values

# The pods of a GPUCluster ignore SIGTERM, and so take their 30 seconds of grace.
LEAVING_SECONDS = 60


def repair(context: Context) -> dict[str, Any]:
    """For the playbooks that leave the Operator alone, and claim no node."""
    fleet = context.fleet()
    cluster = shared_cluster(context, fleet)
    if not cluster:
        return {}
    labeller = Labeller(context, cluster, fleet)
    labeller.label_all(claim=False)
    labeller.findings = {name: each for name, each in labeller.findings.items() if each.code != "node_not_joined"}
    labeller.report_readiness()
    return labeller.result()


@dataclass
class Labeller:
    context: Context
    cluster: Cluster
    fleet: Mapping[str, HostState]
    outcome: Outcome = field(default_factory=Outcome)
    matched: dict[str, Node] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    busy: set[str] = field(default_factory=set)
    """The nodes with GPU jobs."""
    judged: dict[str, list[Finding]] = field(default_factory=dict)
    """The hosts whose Nodes' readiness this run has checked, with any warnings."""

    kept_off: list[str] = field(default_factory=list)
    """The sick and idle nodes."""

    def label_all(self, claim: bool) -> None:
        known, prefix = Nodes.of(self.cluster), self.context.settings["baremetal_gpu_label_prefix"]
        self.matched, self.findings = match(self.cluster, self.fleet, known)
        self.busy = self._busy_nodes() if claim or any(map(_acts_on_health, self.fleet.values())) else set()
        pools, current = peers.pools(self.context, self.fleet), {node.name: node for node in known}
        statuses = {name: pools.get(name) for name in by_pool(self.fleet)}
        for name, node in self.matched.items():
            if (
                claim
                or f"{prefix}/managed" in node.labels
                or not kubernetes.lacking_label(node, self.fleet[name].policy, prefix)
            ):
                current[node.name] = self._label(name, node, statuses.get(self.fleet[name].pool), claim)
        self._keep_gpu_cluster_off([current[name] for name in self.kept_off])
        for name in statuses:
            pools.count(name, [node for node in current.values() if node.labels.get(f"{prefix}/pool") == name])
        self.outcome.findings += pools.findings

    def report_readiness(self) -> None:
        """Judge the Nodes of the hosts whose health was read, without waiting. It only reports, so nothing is fatal."""
        hosts = {
            name: state.host
            for name, node in self.matched.items()
            if (state := self.fleet[name]).host and state.health and not state.fault
            if not (state.operation and state.operation.is_out) and not _is_on_another_boot(node, state)
        }
        found = dra.observe(self.cluster, [self.matched[name] for name in hosts]) if hosts else {}
        expected = self.context.settings["gpu_operator_enabled"]
        for name, host in hosts.items():
            node, state = self.matched[name], self.fleet[name]
            said = {each.code for each in state.findings}
            seen = diagnosis.symptoms(self.cluster, node, host, found[node.name], expected)
            self.judged[name] = [
                replace(each, severity=WARNING) for each in waivers.apply(seen, state.waivers) if each.code not in said
            ]

    def result(self, **more: Any) -> dict[str, Any]:
        found = {name: [cause] for name, cause in self.findings.items()}
        found |= {name: [*found.get(name, []), *seen] for name, seen in self.judged.items() if seen}
        cordoned = {
            name: node.name for name, node in self.matched.items() if node.cordoned and not node.note(nodes.CORDON)
        }
        return self.outcome.result(host_findings=found, judged=list(self.judged), cordoned_by_others=cordoned, **more)

    def expects_gpu_cluster(self) -> bool:
        """Tell whether one will come to a node that has none of its labels yet."""
        return False

    def _keep_gpu_cluster_off(self, sick: list[Node]) -> None:
        exposed = [node for node in sick if node_marks.dra_withdrawal(node, dra_pods.OPERATORS_LABELS)]
        if not all(map(node_marks.has_gpu_cluster, exposed)) and not self.expects_gpu_cluster():
            exposed = list(filter(node_marks.has_gpu_cluster, exposed))
        self.outcome.changes += [f"take the DRA driver off node {node.name}" for node in exposed]
        if self.context.apply:  # A plugin that has to stay for now is taken off by a later run.
            dra_pods.await_gone(exposed, lambda node: dra_pods.keep_off(self.cluster, node), LEAVING_SECONDS)

    def _busy_nodes(self) -> set[str]:
        running = claims.resolve(self.cluster, self.cluster.items("/api/v1/pods", fieldSelector=nodes.UNFINISHED))
        busy = {pod["spec"]["nodeName"] for pod in running if nodes.uses_gpu(pod) and "nodeName" in pod["spec"]}
        agents = set(pods.agents(running))
        for name, node in self.matched.items():
            state = self.fleet[name]
            work = state.host.workload.excusing(state.policy.excused) if state.host else None
            if work and any(work.gpu_job_pods.get(each) not in agents for each in work.gpu_jobs):
                busy.add(node.name)
        return busy

    def _label(self, name: str, node: Node, pool: PoolStatus | None, claim: bool) -> Node:
        state, busy = self.fleet[name], node.name in self.busy
        # What was seen may be out of date by now, and whoever ends that maintenance labels the node.
        if (state.operation and state.operation.is_in_maintenance) or (state.host and _has_rebooted(node, state)):
            return node
        fault = state.fault if claim else next((each for each in _findings(state) if each.fatal), None)
        facts = node_marks.Facts(
            name,
            state.loaded_package,
            pool.name if pool else "",
            pool_copies.revision_of(state, pool),
            staged=state.host_status.awaits_rollout,
            fault=fault.code if fault else None,
            health_known=claim or _acts_on_health(state),
            # A step that failed says nothing against a driver that serves, and a parked node needs its operands.
            busy=busy or bool(state.operation) or bool(state.stopped and state.host and state.host.loaded),
        )
        if facts.health_known and facts.fault and not facts.busy and not node_marks.is_switched_off_by_user(node):
            self.kept_off.append(node.name)
        patch = node_marks.patch(node, self.context.settings["baremetal_gpu_label_prefix"], facts, claim)
        if claim and state.mig_config and state.mig_config != node.labels.get(node_marks.MIG_CONFIG):
            if busy or node.allocatable_gpus or dra.observe(self.cluster, [node])[node.name].dra_plugin:
                # Repartitioning ends whatever runs on the GPUs.
                self.findings[name] = finding("change_staged", f"MIG layout {state.mig_config} is staged.")
            else:
                patch = values.merged(patch or {}, node_marks.mig_marks(node, state.mig_config))
        if not patch:
            return node
        labels = patch["metadata"]["labels"]
        self.outcome.changes.append(f"label node {node.name}")
        self.outcome.show(f"node {node.name}", _lines({each: node.labels.get(each) for each in labels}), _lines(labels))
        return Node(self.cluster.patch(node.path, patch)) if self.context.apply else node


def _acts_on_health(state: HostState) -> bool:
    return state.health is not None and not state.health_only_reports


def _findings(state: HostState) -> list[Finding]:
    return state.health.findings if state.health else []


def _has_rebooted(node: Node, state: HostState) -> bool:
    """Tell whether the Node is on a later boot than the one that this run saw."""
    return _is_on_another_boot(node, state) and not state.rebooted


def _is_on_another_boot(node: Node, state: HostState) -> bool:
    return bool(state.host and node.ready and node.identity[1] != state.host.system.boot_id)


def _lines(labels: Mapping[str, str | None]) -> str:
    return "".join(f"{name}={value}\n" for name, value in labels.items() if value is not None)
