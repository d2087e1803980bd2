"""Which of a node's pods are jobs, which can be evicted, and which stay. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from . import nodes, selectors

Pod = dict[str, Any]


@dataclass
class Tenants:
    jobs: list[Pod] = field(default_factory=list)
    evictable: list[Pod] = field(default_factory=list)
    staying: list[Pod] = field(default_factory=list)


def sort(pods: Iterable[Pod], interruptible: Collection[str], holding_gpus: Collection[str], alone: bool) -> Tenants:
    """`holding_gpus` has the uids of pods with a GPU open, which a pod can get without asking the scheduler."""
    found = Tenants()
    for pod in pods:
        if nodes.belongs_to_node(pod):
            found.staying.append(pod)
        elif any(selectors.matches(each, pod["metadata"].get("labels", {})) for each in interruptible):
            found.evictable.append(pod)
        elif _owner(pod) == "ReplicaSet" and not nodes.uses_gpu(pod) and runtime_uid(pod) not in holding_gpus:
            (found.staying if alone else found.evictable).append(pod)  # Alone, a service has nowhere to go.
        else:
            found.jobs.append(pod)
    return found


def runtime_uid(pod: Pod) -> str:
    """Return the uid in the pod's cgroup, which for a static pod is not its mirror's."""
    metadata = pod["metadata"]
    return str(metadata.get("annotations", {}).get(nodes.MIRROR, metadata["uid"]))


def describe(pod: Pod) -> str:
    since = pod["status"].get("startTime") or pod["metadata"]["creationTimestamp"]
    endless = pod["spec"].get("restartPolicy") == "Always" and "deletionTimestamp" not in pod["metadata"]
    return f"pod {nodes.pod_name(pod)} (since {since}{'; it will never end by itself' if endless else ''})"


def _owner(pod: Pod) -> str:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", []) if each.get("controller")), "")
