"""Changing the Operator's release so that a killed or failed change leaves it working."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from typing import Any

from ...module_utils.basics.findings import Refusal
from ..cluster.api import CRDS, Cluster
from ..cluster.helm import Chart, Helm, Release
from . import operands, pod_security
from .chart import Contents
from .edits import Patch
from .readiness import POLL_SECONDS
from .release import Plan

RELEASE_NAME = "meta.helm.sh/release-name"
OWN_GROUP = "nvidia.com"


def apply(cluster: Cluster, helm: Helm, plan: Plan, chart: Chart, timeout: int) -> None:
    existing = plan.existing
    if existing and existing.status.startswith("pending"):
        _forget_pending(cluster, existing, timeout)
    if plan.opens_namespace:
        pod_security.open_namespace(cluster, plan.namespace)
    _update_crds(cluster, chart)
    try:
        helm.install(plan.name, plan.namespace, chart, plan.values, ours=not existing or existing.ours, timeout=timeout)
        _patch(cluster, plan.edits.catch_up)
        if existing:
            _await_operator(cluster, plan, timeout)
    except Refusal as refusal:
        # An API outage says nothing against the new release.
        if not existing or existing.status != "deployed" or refusal.finding.code != "helm_failed":
            raise
        helm.roll_back(existing, timeout)
        _patch(cluster, plan.edits.restore)
        raise Refusal(
            "helm_failed", f"{refusal.finding.evidence} The release is back at {existing.version}."
        ) from refusal


def _patch(cluster: Cluster, patches: list[Patch]) -> None:
    for path, change in patches:
        cluster.patch(path, change)


def _forget_pending(cluster: Cluster, release: Release, timeout: int) -> None:
    """Helm refuses to go on while a revision is pending. Dropping its record touches no workload."""
    path = f"/api/v1/namespaces/{release.namespace}/secrets/sh.helm.release.v1.{release.name}.v{release.revision}"
    secret = cluster.get(path)
    age = (
        (datetime.now(UTC) - datetime.fromisoformat(secret["metadata"]["creationTimestamp"])).total_seconds()
        if secret
        else 0
    )
    if age < timeout:
        remedy = f"If no other run is at work, run again in {timeout - age:.0f} s."
        raise Refusal(
            "helm_failed", f"Release {release.name} has been {release.status} for {age:.0f} s.", remedy=remedy
        )
    cluster.delete(path)


def _update_crds(cluster: Cluster, chart: Chart) -> None:
    """Helm creates CRDs once and never updates them, and the chart's own hook for that can be switched off."""
    for crd in Contents.of(chart.path).crds:
        path = f"{CRDS}/{crd['metadata']['name']}"
        if not cluster.get(path):
            cluster.create(CRDS, crd)
        elif crd["spec"]["group"] == OWN_GROUP:  # The chart also has the CRDs of a DRA driver that may be another's.
            cluster.patch(path, {"spec": crd["spec"]})


def _await_operator(cluster: Cluster, plan: Plan, timeout: int) -> None:
    deadline = time.monotonic() + timeout
    while late := [each for each in _deployments(cluster, plan) if not _rolled_out(each)]:
        if time.monotonic() > deadline:
            name = late[0]["metadata"]["name"]
            pods = cluster.items(f"/api/v1/namespaces/{plan.namespace}/pods")
            stuck = operands.first_stuck(cluster, [pod for pod in pods if pod["metadata"]["name"].startswith(name)])
            cause = f": {stuck.describe()}" if stuck else ""
            raise Refusal("helm_failed", f"Deployment {name} did not roll out{cause}.")
        time.sleep(POLL_SECONDS)


def _deployments(cluster: Cluster, plan: Plan) -> list[dict[str, Any]]:
    """An adopted release may share its namespace with other people's Deployments."""
    found = cluster.items(f"/apis/apps/v1/namespaces/{plan.namespace}/deployments")
    return [each for each in found if each["metadata"].get("annotations", {}).get(RELEASE_NAME) == plan.name]


def _rolled_out(deployment: dict[str, Any]) -> bool:
    status = deployment["status"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    observed = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return observed and counts == {deployment["spec"]["replicas"]}
