"""The GPU Operator's Helm release: whose it is, and what must change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics.findings import Refusal, some
from ..cluster import helm as helm_module
from ..cluster.api import Cluster
from ..cluster.helm import Chart, Helm, Release
from ..cluster.nodes import Node
from . import values
from .chart import Contents
from .values import Values

DEFAULT_VERSION = "v26.7.0"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
# How the labels and annotations of these tools start.
GITOPS = {
    "argocd.argoproj.io/": "Argo CD",
    "helm.toolkit.fluxcd.io/": "Flux",
    "kustomize.toolkit.fluxcd.io/": "Flux",
    "objectset.rio.cattle.io/": "Fleet",
}
WISHES = ("version", "values", "time_slicing_replicas", "mig_strategy", "registry", "image_pull_secret")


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


def plan(cluster: Cluster, helm: Helm, options: dict[str, Any], nodes: Iterable[Node]) -> Plan:
    existing = _existing(helm, options)
    policy = next(cluster.items(POLICIES), None)
    if policy and (manager := _other_manager(policy, existing, nodes)):
        namespace = policy.get("status", {}).get("namespace") or options["namespace"]
        version = (
            existing.version
            if existing
            else policy["metadata"].get("labels", {}).get("helm.sh/chart", "").rpartition("-")[2]
        )
        return Plan("", namespace, version, left_to=manager)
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
    wished = values.wished(options, Contents.of(chart.path).defaults if chart else {})
    wanted = values.merged(old if existing and not existing.ours else values.REQUIRED, wished)
    if existing and (existing.version, existing.status, old) == (version, "deployed", wanted):
        return Plan(name, namespace, version, existing)
    chart = chart or helm.fetch(options["chart"], options["repository"], version)
    values.check(wished, Contents.of(chart.path).shape(), version)
    return Plan(name, namespace, chart.version, existing, old, wanted, chart)


def has_wishes(options: dict[str, Any]) -> bool:
    return any(options[name] for name in WISHES) or options["dcgm_exporter"] is not None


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


def _other_manager(policy: dict[str, Any], existing: Release | None, nodes: Iterable[Node]) -> str:
    own_parts = {"driver": "driver", "toolkit": "container-toolkit"}
    labels = [
        f"nvidia.com/gpu.deploy.{suffix}"
        for part, suffix in own_parts.items()
        if policy["spec"].get(part, {}).get("enabled", True)
    ]
    if affected := [node.name for node in nodes if any(node.labels.get(label) != "false" for label in labels)]:
        raise Refusal("operator_manages_driver", f"{some(labels)} is not false on {some(affected)}.")
    marks = [*policy["metadata"].get("labels", {}), *policy["metadata"].get("annotations", {})]
    tool = next((tool for prefix, tool in GITOPS.items() if any(mark.startswith(prefix) for mark in marks)), "")
    return tool or ("its migration to host drivers" if labels else "" if existing else "a tool other than Helm")
