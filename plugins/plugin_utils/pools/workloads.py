"""Workloads that select a driver which a rollout would take off the last node that has it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..cluster import nodes
from ..cluster.api import Cluster

KINDS = {
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "Job": "/apis/batch/v1/jobs",
    "CronJob": "/apis/batch/v1/cronjobs",
    "Pod": "/api/v1/pods",
}
Values = Mapping[str, set[str]]
"""The values that nodes have for each driver label."""


def stranded(cluster: Cluster, now: Values, afterwards: Values) -> Iterator[tuple[str, set[str]]]:
    """Yield each such workload, with the label values that it depends on."""
    if all(values <= afterwards[key] for key, values in now.items()):
        return
    for kind, path in KINDS.items():
        for item in cluster.items(path, fieldSelector=nodes.UNFINISHED if kind == "Pod" else ""):
            owners = {each["kind"] for each in item["metadata"].get("ownerReferences", [])}
            if owners & {"ReplicaSet", *KINDS} or item.get("status", {}).get("completionTime"):
                continue
            spec = _pod_spec(item["spec"])
            if (selected := selects(spec, now)) and not selects(spec, afterwards):
                yield f"{kind} {nodes.pod_name(item)}", selected


def selects(spec: Mapping[str, Any], values: Values) -> set[str]:
    """Return the values by which a pod finds a node; nothing if it finds none, or does not choose by driver."""
    required = (
        spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    )
    fixed = [{"key": key, "operator": "In", "values": [value]} for key, value in spec.get("nodeSelector", {}).items()]
    found: set[str] = set()
    for term in required.get("nodeSelectorTerms") or [{}]:
        rules = [each for each in (*fixed, *term.get("matchExpressions", [])) if each["key"] in values]
        if not rules:
            return set()
        fitting = [
            {value for value in values[key] if all(_allows(each, value) for each in rules if each["key"] == key)}
            for key in {each["key"] for each in rules}
        ]
        found |= set().union(*fitting) if all(fitting) else set()
    return found


def _allows(rule: Mapping[str, Any], value: str) -> bool:
    listed = rule.get("values", [])
    if rule["operator"] in ("Gt", "Lt"):
        comparable = value.isdigit() and listed[0].isdigit()
        return comparable and (int(value) > int(listed[0]) if rule["operator"] == "Gt" else int(value) < int(listed[0]))
    return {"In": value in listed, "NotIn": value not in listed, "Exists": True}.get(rule["operator"], False)


def _pod_spec(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    template = spec.get("jobTemplate") or spec.get("template")
    return _pod_spec(template["spec"]) if template else spec
