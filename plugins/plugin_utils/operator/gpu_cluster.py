"""The Operator's GPUCluster, which hands out GPUs through DRA: when a release has one, and what that takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Finding, Refusal, finding, some
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import neighbours, values
from .chart import Contents
from .values import Values

SWITCH, POLICY_SWITCH = ("gpuCluster", "deployCR"), ("clusterPolicy", "deployCR")
# Compute domains serve only NVLink between nodes, and clash with the host's nvidia-imex.service.
OUR_CHOICES: Values = {"draDriver": {"computeDomains": {"enabled": False}}}
FIRST_KUBERNETES, FIRST_DRIVER = "1.34.2", 580
POLICY_ONLY = ("time_slicing_replicas", "mig_strategy", "mig_config")


def asked_for(options: Mapping[str, Any]) -> bool | None:
    """Tell whether the variables ask for DRA, or against it. With None, the cluster keeps what it has."""
    switch, policy = (values.at(options["values"], path) for path in (SWITCH, POLICY_SWITCH))
    wishes = {each for each in (options["dra"], switch) if isinstance(each, bool)} | (
        {False} if policy is True else set()
    )
    if len(wishes) > 1:
        evidence = "The settings ask for a GPUCluster and against one, or for a ClusterPolicy beside it."
        remedy = "Set gpu_operator_dra, and take both deployCR switches out of gpu_operator_values."
        raise Refusal("invalid_setting", evidence, remedy=remedy)
    return next(iter(wishes), None)


def choose(options: Mapping[str, Any], policy: dict[str, Any] | None, gpu_cluster: dict[str, Any] | None) -> bool:
    """Tell whether the Operator is to use DRA, and refuse to change that in place."""
    asked = asked_for(options)
    if policy and gpu_cluster:
        evidence = f"The cluster has both {_name(policy)} and {_name(gpu_cluster)}, so the Operator labels no node."
        raise Refusal("dra_switch_refused", evidence, remedy="Delete the one that is not in use with kubectl.")
    if policy and asked:
        why = "the device plugin would go from under its pods, and DRA would hand out their GPUs a second time"
        raise Refusal("dra_switch_refused", f"The settings ask for DRA, but the cluster has {_name(policy)}: {why}.")
    if gpu_cluster and asked is False:
        why = "Helm would keep it beside the new ClusterPolicy, and the Operator would then stop labelling nodes"
        raise Refusal(
            "dra_switch_refused", f"The settings turn DRA off, but the cluster has {_name(gpu_cluster)}: {why}."
        )
    return bool(asked or gpu_cluster)


def switches() -> Values:
    return values.nested({SWITCH: True, POLICY_SWITCH: False})


def without_effect(options: Mapping[str, Any], is_new: bool) -> list[Finding]:
    """A GPUCluster has neither a device plugin nor a MIG manager."""
    if not (names := [f"gpu_operator_{each}" for each in POLICY_ONLY if options[each]]):
        return []
    evidence = f"With a GPUCluster, {some(names)} would have no effect."
    if is_new:
        raise Refusal("invalid_setting", evidence, remedy="Remove that. Under DRA, a claim says how it shares a GPU.")
    return [finding("operator_uses_dra", evidence)]


def refuse_old_chart(chart: Contents, version: str) -> None:
    if SWITCH[0] not in chart.defaults:
        remedy = "Set gpu_operator_version to v26.7.0 or later, or install NVIDIA's DRA driver separately."
        raise Refusal("dra_unsupported", f"Chart {version} has no GPUCluster.", remedy=remedy)


def refuse_unfit_cluster(cluster: Cluster, members: Iterable[Node], drivers: Mapping[str, str]) -> None:
    """Refuse a new GPUCluster where it would not work. `drivers` has each host's version."""
    running = {"the API server": cluster.get("/version")["gitVersion"]}
    running |= {f"Node {node.name}": node.raw["status"].get("nodeInfo", {}).get("kubeletVersion") for node in members}
    first = versions.numbers(FIRST_KUBERNETES)
    if old := [f"{name} runs {each}" for name, each in running.items() if each and versions.numbers(each) < first]:
        evidence = f"A GPUCluster needs Kubernetes {FIRST_KUBERNETES}, but {some(old)}."
        raise Refusal("dra_unsupported", evidence, remedy="Upgrade Kubernetes, or leave DRA off.")
    if old := [f"{name} has {each}" for name, each in drivers.items() if each and versions.branch(each) < FIRST_DRIVER]:
        remedy = f"Set nvidia_driver_version to {FIRST_DRIVER} or later, and roll it out first."
        raise Refusal("dra_unsupported", f"A GPUCluster needs driver {FIRST_DRIVER}, but {some(old)}.", remedy=remedy)
    if theirs := neighbours.doing_the_work_of("devicePlugin", cluster.items(neighbours.DAEMON_SETS)):
        evidence = f"DaemonSet {theirs} already hands out GPUs, and a GPUCluster would hand out the same ones."
        raise Refusal(
            "dra_unsupported", evidence, remedy="Remove that DaemonSet first, or leave gpu_operator_dra unset."
        )


def _name(resource: Mapping[str, Any]) -> str:
    return f"{resource['kind']} {resource['metadata']['name']}"
