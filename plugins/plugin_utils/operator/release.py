"""The GPU Operator's Helm release: what must change, and changing it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.basics.findings import Refusal
from ..cluster import helm as helm_module
from ..cluster.api import Cluster
from ..cluster.helm import Chart, Helm, Release
from . import values

DEFAULT_VERSION = "v26.7.0"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"


@dataclass(frozen=True)
class Plan:
    version: str
    existing: Release | None
    values: dict[str, Any]
    chart: Chart | None
    """The chart to install, or None if the release is as it should be."""


def plan(cluster: Cluster, helm: Helm, options: dict[str, Any]) -> Plan:
    wanted = values.complete(options["values"])
    existing = _our_release(cluster, helm, options)
    version = options["version"] or (existing.version if existing else DEFAULT_VERSION)
    chart = None
    if helm_module.is_local(options["chart"]):
        chart = helm.fetch(options["chart"], "", "")
        version = chart.version
    if existing and (existing.version, existing.status) == (version, "deployed") and helm.values(existing) == wanted:
        return Plan(version, existing, wanted, None)
    return Plan(version, existing, wanted, chart or helm.fetch(options["chart"], options["repository"], version))


def _our_release(cluster: Cluster, helm: Helm, options: dict[str, Any]) -> Release | None:
    place = (options["release_name"], options["namespace"])
    related = [each for each in helm.releases() if each.chart == "gpu-operator" or (each.name, each.namespace) == place]
    for each in related:
        where = f"Helm release {each.name} in namespace {each.namespace}"
        if not each.ours:
            raise Refusal("operator_foreign", f"{where} has chart {each.chart} {each.version}.")
        if (each.name, each.namespace) != place:
            remedy = "Set gpu_operator_release_name and gpu_operator_namespace back; a release cannot be moved."
            raise Refusal("invalid_setting", f"The Operator is already installed as {where}.", remedy=remedy)
    if not related and (policy := next(cluster.items(POLICIES), None)):
        raise Refusal("operator_foreign", f"ClusterPolicy {policy['metadata']['name']} exists without a Helm release.")
    return related[0] if related else None
