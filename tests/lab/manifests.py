"""The workloads that tests run in the lab's cluster."""

from __future__ import annotations

from typing import Any

from .containerd import POD_IMAGE


def pod_spec(
    script: str, gpus: int = 0, env: dict[str, str] | None = None, host_folder: str | None = None
) -> dict[str, Any]:
    container: dict[str, Any] = {
        "name": "main",
        "image": POD_IMAGE,
        "imagePullPolicy": "Never",
        "command": ["sh", "-c", script],
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
        "resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else {}},
    }
    spec: dict[str, Any] = {"containers": [container], "terminationGracePeriodSeconds": 1}
    if host_folder:
        container["volumeMounts"] = [{"name": "host", "mountPath": host_folder}]
        spec["volumes"] = [{"name": "host", "hostPath": {"path": host_folder, "type": "DirectoryOrCreate"}}]
    return spec


def pod(name: str, labels: dict[str, str], spec: dict[str, Any]) -> dict[str, Any]:
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"restartPolicy": "Never", **spec}}


def deployment(name: str, script: str, preferred_node: str) -> dict[str, Any]:
    there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [preferred_node]}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": there}]}
    return workload("Deployment", name, {**pod_spec(script), "affinity": {"nodeAffinity": preference}})


def workload(kind: str, name: str, spec: dict[str, Any], labels: dict[str, str] | None = None) -> dict[str, Any]:
    """Return a DaemonSet, or a Deployment or StatefulSet of one replica, whose pods are labelled app=NAME."""
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": spec}
    wanted = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": wanted}
