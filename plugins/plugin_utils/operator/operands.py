"""The Operator's pods on a node, and where they are stuck."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ...module_utils.basics.findings import quote
from ..cluster import nodes
from ..cluster.api import Cluster

VALIDATOR = "nvidia-operator-validator"
GAVE_UP_ON_HOST = "No pre-installed driver detected"
# The validator's own CUDA stage may take this long.
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Stuck:
    pod: dict[str, Any]
    container: str
    state: str
    last_words: str
    for_good: bool
    """False for a pod that may only be starting."""

    def describe(self) -> str:
        said = f", and logged {quote(self.last_words)}" if self.last_words else ""
        return f"{nodes.pod_name(self.pod)} is at {self.container} ({self.state}){said}"


def validators(cluster: Cluster) -> dict[str, dict[str, Any]]:
    """Return each node's validator pod."""
    return {pod["spec"].get("nodeName"): pod for pod in cluster.items("/api/v1/pods", labelSelector=f"app={VALIDATOR}")}


def is_unready_validator(pod: dict[str, Any]) -> bool:
    stages = pod["status"].get("initContainerStatuses", [])
    return pod["metadata"].get("labels", {}).get("app") == VALIDATOR and not all(each["ready"] for each in stages)


def first_stuck(cluster: Cluster, pods: Iterable[dict[str, Any]]) -> Stuck | None:
    # The other operands wait for the validator.
    ordered = sorted(pods, key=lambda pod: VALIDATOR not in pod["metadata"]["name"])
    return next(filter(None, (stuck(cluster, pod) for pod in ordered)), None)


def stuck(cluster: Cluster, pod: dict[str, Any]) -> Stuck | None:
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    status = next((each for each in statuses if not each["ready"]), None)
    if not status:
        return None
    state = ", ".join(detail.get("reason", name) for name, detail in status["state"].items())
    lines = cluster.log(nodes.pod_path(pod), status["name"]).splitlines()
    verdicts = [line for line in lines if GAVE_UP_ON_HOST in line]
    age = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    for_good = bool(verdicts) or status["restartCount"] > 1 or age.total_seconds() > PATIENCE_SECONDS
    return Stuck(pod, status["name"], state, (verdicts or lines or [""])[-1], for_good)
