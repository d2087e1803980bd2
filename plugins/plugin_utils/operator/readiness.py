"""Whether a node is ready: its validator has passed on this boot, and it offers what it should.

The ClusterPolicy says "ready" even with no GPU node, and the device plugin does not wait for CUDA, so neither tells.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.health.validator import DRIVER_STAGE
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation
from ..cluster import nodes
from ..cluster.api import Cluster
from ..cluster.nodes import Node, Nodes
from . import dra, node_marks, operands, resources
from .node_marks import DRA_DRIVER_LABEL, MIG_CONFIG, MIG_STATE, PLUGIN_LABEL
from .operands import MIG_MANAGER, VALIDATOR, Operands, Stuck

POLL_SECONDS = 2
# How long a new Operator gets to put a validator on a node that already offers its GPUs.
ARRIVAL_SECONDS = 30


@dataclass(frozen=True)
class Verdict:
    short: str = ""
    """How the Node falls short, in words that follow its name."""
    unvalidated: bool = False
    """Whether a validator has yet to pass on this boot."""
    hopeless: bool = False
    unchecked: Finding | None = None
    by_dra: bool = False
    """Whether it is the DRA driver that falls short."""
    tainted: bool = False
    """Whether that is for a device's taint, which no wait removes."""

    @property
    def ready(self) -> bool:
        return not self.short and not self.unvalidated


def assess(
    node: Node, host: Observation, found: Operands, operation: Operation | None = None, mig_due: bool = False
) -> Verdict:
    """Judge a node. One that returns from `operation` is held to what it served before.

    With `mig_due`, a MIG manager that has given no verdict is still to give one.
    """
    if not is_up(node, host):
        return Verdict("has not reported this boot" if node.ready else "is not Ready")
    if not host.own_gpus:
        return Verdict()
    if dra.serves_by_dra(node, found, operation):
        return _assess_dra(node, host, found, operation, mig_due)
    if label := node_marks.switched_off(node):
        return Verdict(unchecked=_unchecked(f"has {label}=false", "CUDA in a pod and its GPU counts were"))
    has_gpus, validator = bool(resources.offered(node)), found.of(VALIDATOR)
    plugin_off = not has_gpus and node.labels.get(PLUGIN_LABEL) == "false"
    short, unchecked = _mig_pending(node, found, mig_due), None
    if plugin_off:
        unchecked = _unchecked(f"has {PLUGIN_LABEL}=false", "its GPU counts were")
    elif not short and (missing := _missing(node, host, found, operation)):
        short = f"offers {missing}"
    if validator:
        passed = operands.has_passed(validator, host, without_plugin=plugin_off)
        return Verdict(short, not passed, not passed and operands.is_hopeless(found, host), unchecked)
    if operation and operation.had_validator:
        return Verdict(short, unvalidated=True, unchecked=unchecked)
    return Verdict(short, unchecked=unchecked or _unchecked("runs no validator", "CUDA in a pod was"))


def _assess_dra(node: Node, host: Observation, found: Operands, operation: Operation | None, mig_due: bool) -> Verdict:
    if node.labels.get(DRA_DRIVER_LABEL) == "false":
        return Verdict(unchecked=_unchecked(f"has {DRA_DRIVER_LABEL}=false", "CUDA in a pod and its GPU counts were"))
    if short := _mig_pending(node, found, mig_due):
        return Verdict(short)
    # As with a device plugin, a node that had no DRA plugin before its maintenance needs none afterwards.
    is_owed = not operation or found.dra_plugin or operation.served_resources or node_marks.has_gpu_cluster(node)
    if is_owed and (short := dra.shortfall(host, found, operation)):
        return Verdict(short, by_dra=True, tainted=dra.stays_tainted(found, host))
    unchecked = dra.unchecked(found)
    if validator := found.of(VALIDATOR):
        passed = operands.has_passed(validator, host, without_plugin=True)
        return Verdict("", not passed, not passed and operands.is_hopeless(found, host), unchecked)
    if node_marks.has_gpu_cluster(node) and found.pool:
        is_due = dra.expects_validator(node, found)
    else:
        is_due = bool(operation and operation.had_validator)
    if is_due:
        return Verdict(unvalidated=True, unchecked=unchecked)
    return Verdict(unchecked=unchecked or _unchecked("runs no validator", "CUDA in a pod was"))


def offers(node: Node, host: Observation, found: Operands) -> bool:
    return not resources.shortfall(node, host, resources.sharing(node, found))


def is_up(node: Node, host: Observation) -> bool:
    """A kubelet reports its new boot together with no GPUs, so what the Node offers from then on is of this boot."""
    return node.ready and node.identity == (host.system.uuid, host.system.boot_id)


def explain(
    cluster: Cluster, node: Node, host: Observation, found: Operands, verdict: Verdict, namespace: str = ""
) -> tuple[str, Stuck | None]:
    """Say why a node is not ready, and return the pod at fault. Only this reads logs."""
    short = [f"Node {node.name} {verdict.short}"] if verdict.short else []
    if not is_up(node, host):
        return short[0], None
    if verdict.by_dra:
        stuck = operands.stuck(cluster, found.dra_plugin, host.system.booted) if found.dra_plugin else None
        return "; ".join([*short, *([stuck.describe()] if stuck else [])]), stuck
    if verdict.unvalidated:
        stuck = operands.stuck_validator(cluster, found, host.system.booted)
        otherwise = f"the validator of Node {node.name} has not run on this boot"
    else:
        pods = found.pods
        if namespace:
            pods = [pod for pod in nodes.pods_on(cluster, node) if pod["metadata"]["namespace"] == namespace]
        stuck = operands.first_stuck(cluster, pods, host.system.booted)
        otherwise = "no pod of the Operator is stuck there" + ("" if pods else ", so check that it deploys any")
    return "; ".join([*short, stuck.describe() if stuck else otherwise]), stuck


def code(verdict: Verdict) -> str:
    return "gpus_not_allocatable" if verdict.short else "validator_stuck"


def remedy(stuck: Stuck | None) -> str:
    """The table's own next step for validator_stuck is for a validator that has given up on its host."""
    if not stuck or stuck.container == DRIVER_STAGE:
        return ""
    if stuck.cuda_test:  # That pod is replaced every five minutes, so its name would be of no use.
        return "Mend what the test pod logged, or go back to a driver on which CUDA works; then run site.yml."
    metadata = stuck.pod["metadata"]
    return f"Mend what this shows: kubectl logs -n {metadata['namespace']} {metadata['name']} -c {stuck.container}"


def next_step(verdict: Verdict, found: Operands, stuck: Stuck | None) -> str:
    return dra.remedy(found) if verdict.by_dra and not stuck else remedy(stuck)


def await_gpus(
    cluster: Cluster, hosts: Mapping[str, Observation], namespace: str, timeout: float
) -> dict[str, Finding]:
    """Return a finding for each host whose Node did not become ready in time, or could not be checked in full."""
    started = time.monotonic()
    starting: set[str] = set()
    crashed_before: dict[str, float] = {}
    while True:
        asked = time.monotonic()
        try:
            known = Nodes.of(cluster)
            matched = {name: node for name, host in hosts.items() if (node := known.find(name, host.system))}
            found = dra.observe(cluster, matched.values())
            starting |= {
                name for name, node in matched.items() if not resources.offered(node) and not found[node.name].pool
            }
            verdicts = {
                name: assess(node, hosts[name], found[node.name], mig_due=name in starting)
                for name, node in matched.items()
            }
            # This run may have mended the cause, so a validator is given up only once it has crashed again.
            crashed = {name: operands.last_crash(found[node.name]) for name, node in matched.items()}
            crashed_before = crashed | crashed_before
            settled = len(matched) == len(hosts) and all(
                each.ready or each.tainted or (each.hopeless and crashed[name] > crashed_before[name])
                for name, each in verdicts.items()
            )
            waited = time.monotonic() - started
            arriving = waited < ARRIVAL_SECONDS and any(_may_get_validator(each, found) for each in matched.values())
            if waited >= timeout or (settled and not arriving):
                outcomes = {
                    name: _outcome(cluster, node, hosts[name], found[node.name], verdicts[name], namespace)
                    for name, node in matched.items()
                }
                return {name: each for name, each in outcomes.items() if each} | {
                    name: finding("node_not_found", f"No Node reports boot {host.system.boot_id}.")
                    for name, host in hosts.items()
                    if name not in matched
                }
        except Refusal:
            if time.monotonic() - started > timeout:
                raise
        time.sleep(max(POLL_SECONDS, time.monotonic() - asked))  # A large cluster's lists take long, and cost as much.


def _outcome(
    cluster: Cluster, node: Node, host: Observation, found: Operands, verdict: Verdict, namespace: str
) -> Finding | None:
    if verdict.ready:
        return verdict.unchecked
    why, stuck = explain(cluster, node, host, found, verdict, namespace)
    return finding(code(verdict), f"{why}.", remedy=next_step(verdict, found, stuck))


def _may_get_validator(node: Node, found: Mapping[str, Operands]) -> bool:
    return not found[node.name].of(VALIDATOR) and not node_marks.switched_off(node)


def _missing(node: Node, host: Observation, found: Operands, operation: Operation | None) -> str:
    settings = resources.sharing(node, found)
    if operation and operation.served_gpus:
        return resources.loss(node, host, settings, operation)
    # A node that offered nothing before has to now only if something is there to offer its GPUs.
    if operation and not found.of(operands.DEVICE_PLUGIN):
        return ""
    return resources.shortfall(node, host, settings)


def _mig_pending(node: Node, found: Operands, mig_due: bool) -> str:
    """The device plugin does not wait for the MIG manager, and offers whole GPUs in the meantime."""
    state = node.labels.get(MIG_STATE)
    if MIG_CONFIG not in node.labels or not found.of(MIG_MANAGER) or state == "success" or not (state or mig_due):
        return ""
    return f"lacks MIG layout {node.labels[MIG_CONFIG]} (the MIG manager's state is {state or 'unset'})"


def _unchecked(why: str, what: str) -> Finding:
    """It names no Node, so that a fleet gets one note."""
    return finding("node_not_validated", f"Its Node {why}, so {what} not checked.")
