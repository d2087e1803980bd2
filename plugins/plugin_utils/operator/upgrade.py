"""Changing the Operator's release so that a killed or failed change leaves it working."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from typing import Any

from ...module_utils.basics.findings import Refusal
from ..cluster.api import CRDS, Cluster
from ..cluster.helm import Chart, Helm, Release
from . import operands
from .chart import Contents
from .readiness import POLL_SECONDS
from .release import Plan


def apply(cluster: Cluster, helm: Helm, plan: Plan, chart: Chart, timeout: int) -> None:
    existing = plan.existing
    if existing and existing.status.startswith("pending"):
        _forget_pending(cluster, existing, timeout)
    _update_crds(cluster, chart)
    try:
        helm.install(plan.name, plan.namespace, chart, plan.values, ours=not existing or existing.ours, timeout=timeout)
        if existing:
            _await_operator(cluster, plan.namespace, timeout)
    except Refusal as refusal:
        # An API outage says nothing against the new release.
        if not existing or existing.status != "deployed" or refusal.finding.code != "helm_failed":
            raise
        helm.roll_back(existing, timeout)
        raise Refusal(
            "helm_failed", f"{refusal.finding.evidence} The release is back at {existing.version}."
        ) from refusal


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
        if cluster.get(path):
            cluster.patch(path, {"spec": crd["spec"]})
        else:
            cluster.create(CRDS, crd)


def _await_operator(cluster: Cluster, namespace: str, timeout: int) -> None:
    deadline = time.monotonic() + timeout
    while late := [
        each for each in cluster.items(f"/apis/apps/v1/namespaces/{namespace}/deployments") if not _rolled_out(each)
    ]:
        if time.monotonic() > deadline:
            name = late[0]["metadata"]["name"]
            pods = [
                pod
                for pod in cluster.items(f"/api/v1/namespaces/{namespace}/pods")
                if pod["metadata"]["name"].startswith(name)
            ]
            stuck = operands.first_stuck(cluster, pods)
            raise Refusal(
                "helm_failed", f"Deployment {name} did not roll out{f': {stuck.describe()}' if stuck else ''}."
            )
        time.sleep(POLL_SECONDS)


def _rolled_out(deployment: dict[str, Any]) -> bool:
    status = deployment["status"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and len(counts) == 1
