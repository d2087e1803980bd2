"""The GPU Operator's Helm release, and what must change in it. Whatever must be refused is refused by the plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.basics.findings import Finding, Refusal, some
from ..cluster import helm as helm_module
from ..cluster.api import Cluster
from ..cluster.helm import Chart, Helm, Release
from ..cluster.nodes import Node
from . import chart_controllers, edits, gpu_cluster, neighbours, ownership, pod_security, values
from .chart import Contents
from .edits import Edits
from .values import Values

DEFAULT_VERSION = "v26.7.0"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
GPU_CLUSTERS = "/apis/nvidia.com/v1alpha1/gpuclusters"
SETTINGS = ("version", "values", "time_slicing_replicas", "mig_strategy", "registry", "image_pull_secret")


@dataclass(frozen=True)
class Plan:
    name: str
    namespace: str
    version: str
    existing: Release | None = None
    old_values: Values = field(default_factory=dict)
    values: Values = field(default_factory=dict)
    chart: Chart | None = None
    """The chart to install, or None if the release stays as it is."""
    left_to: str = ""
    """Who else manages the Operator, which is then only verified."""
    serves: bool = False
    """Whether jobs may depend on the release, as they can even if its last revision failed."""
    values_in_effect: list[Values] = field(default_factory=list)
    edits: Edits = field(default_factory=Edits)
    opens_namespace: bool = False
    findings: list[Finding] = field(default_factory=list)


def plan(
    cluster: Cluster,
    helm: Helm,
    options: dict[str, Any],
    nodes: Iterable[Node],
    drivers: Mapping[str, str] | None = None,
) -> Plan:
    """`drivers` has the version that each host runs, or is to."""
    existing, members = _existing(helm, options), list(nodes)
    for_plugin, for_dra = (next(cluster.items(path), None) for path in (POLICIES, GPU_CLUSTERS))
    dra, policy = gpu_cluster.choose(options, for_plugin, for_dra), for_plugin or for_dra
    findings = gpu_cluster.without_effect(options, is_new=not for_dra) if dra else []
    if policy and (manager := ownership.other_manager(cluster, policy, existing is not None, members)):
        return replace(_left_to(manager, policy, existing, options), findings=findings)
    if not (existing and existing.ours) and (owner := chart_controllers.owner(cluster, existing)):
        return Plan("", owner.namespace, existing.version if existing else "", left_to=owner.title, findings=findings)
    if dra and not for_dra:
        ownership.refuse_driver_objects(cluster, members)
        gpu_cluster.refuse_unfit_cluster(cluster, members, drivers or {})
    found = replace(_desired(helm, options, existing, dra), findings=findings)
    if found.chart or not all(node.allocatable_gpus for node in members):  # Else its pods are evidently admitted.
        by_operator = not dra and bool(values.at(found.values, ("psa", "enabled")))
        found = replace(found, opens_namespace=pod_security.plan(cluster, found.namespace, not existing, by_operator))
    if not found.chart:
        return found
    serves = existing is not None and (existing.status == "deployed" or policy is not None)
    return _with_consequences(cluster, helm, replace(found, serves=serves), found.chart)


def _left_to(manager: str, resource: dict[str, Any], existing: Release | None, options: dict[str, Any]) -> Plan:
    namespace = resource.get("status", {}).get("namespace") or options["namespace"]
    chart = resource["metadata"].get("labels", {}).get("helm.sh/chart", "")
    return Plan("", namespace, existing.version if existing else chart.rpartition("-")[2], left_to=manager)


def _desired(helm: Helm, options: dict[str, Any], existing: Release | None, dra: bool) -> Plan:
    name, namespace = (
        (existing.name, existing.namespace) if existing else (options["release_name"], options["namespace"])
    )
    version = options["version"] or (existing.version if existing else DEFAULT_VERSION)
    old = helm.values(existing) if existing else {}
    # The chart is fetched only if it is needed, so that an unchanged run does not depend on its repository.
    chart = None
    if helm_module.is_local(options["chart"]) or options["registry"] or options["image_pull_secret"]:
        chart = helm.fetch(options["chart"], options["repository"], version)
        version = chart.version if options["version"] or not existing or existing.ours else version
    options = options | dict.fromkeys(gpu_cluster.POLICY_ONLY if dra else ())
    desired = values.desired(options, Contents.of(chart.path).defaults if chart else {})
    ours = values.merged(values.REQUIRED, neighbours.choices(old if existing else None, desired))
    if dra:
        ours, desired = values.merged(ours, gpu_cluster.OUR_CHOICES), values.merged(desired, gpu_cluster.switches())
    wanted = values.merged(old if existing and not existing.ours else ours, desired)
    if existing and (existing.version, existing.status, old) == (version, "deployed", wanted):
        return Plan(name, namespace, version, existing, old, old)
    chart = chart or helm.fetch(options["chart"], options["repository"], version)
    if dra:
        gpu_cluster.refuse_old_chart(Contents.of(chart.path), chart.version)
    values.check(desired, Contents.of(chart.path).shape(), version)
    return Plan(name, namespace, chart.version, existing, old, wanted, chart)


def _with_consequences(cluster: Cluster, helm: Helm, change: Plan, chart: Chart) -> Plan:
    """Fit a change to what the cluster has, and work out what it does there."""
    existing, wanted, findings = change.existing, change.values, change.findings
    if not existing or existing.ours:
        parts = ["nfd"] if values.at(wanted, gpu_cluster.SWITCH) else neighbours.PARTS  # A GPUCluster has no other.
        wanted, left_out = neighbours.make_room(cluster, change.old_values if existing else None, wanted, parts)
        findings = [*findings, *left_out]
    manifest = helm.render(change.name, change.namespace, chart, wanted)
    revisions = helm.in_effect(existing) if existing else []
    edited = edits.foresee(cluster, change.namespace, [helm.manifest(each) for each in revisions], manifest)
    ownership.refuse_own_driver(manifest, edited)
    in_effect = [*(helm.values(each) for each in revisions[:-1]), change.old_values]
    return replace(change, values=wanted, values_in_effect=in_effect, edits=edited, findings=findings)


def has_settings(options: dict[str, Any]) -> bool:
    return any(options[name] for name in SETTINGS) or options["dcgm_exporter"] is not None


def _existing(helm: Helm, options: dict[str, Any]) -> Release | None:
    releases = helm.releases()
    found = [each for each in releases if each.chart == "gpu-operator"]
    in_the_way = [
        each for each in releases if (each.name, each.namespace) == (options["release_name"], options["namespace"])
    ]
    if len(found) > 1 or (in_the_way and not found):
        listed = some(f"{each.namespace}/{each.name} (chart {each.chart})" for each in found or in_the_way)
        raise Refusal("operator_foreign", f"Helm has {listed}.")
    return found[0] if found else None
