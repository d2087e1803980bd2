"""Which of a node's pods are jobs, which can be evicted, and which stay. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics.findings import Finding, finding, some
from ..settings import selectors
from . import claims, nodes

Pod = dict[str, Any]

# Longhorn lifts their budgets only once the node is cordoned, and starts them there again.
STORAGE_MANAGERS = {("longhorn.io", kind) for kind in ("InstanceManager", "ShareManager", "BackingImageManager")}
NOT_TO_EVICT = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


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
        elif is_storage_manager(pod) or _is_service(pod, holding_gpus):
            (found.staying if alone else found.evictable).append(pod)  # Alone, it has nowhere to go.
        else:
            found.jobs.append(pod)
    return found


def agents(pods: Iterable[Pod]) -> list[str]:
    """Return the uids of the pods that only watch a GPU which they have open: the node's own, and monitors."""
    own = (pod for pod in pods if nodes.belongs_to_node(pod) or _is_monitor(pod))
    return [runtime_uid(pod) for pod in own if not nodes.uses_gpu(pod)]


def is_storage_manager(pod: Pod) -> bool:
    return nodes.owner_kind(pod) in STORAGE_MANAGERS


def owners(pods: Iterable[Pod]) -> dict[str, str]:
    """Return the uid of each pod's controller, by the pod's uid."""
    return {pod["metadata"]["uid"]: nodes.controller(pod).get("uid", "") for pod in pods}


def is_successor(pod: Pod, evicted: Mapping[str, str]) -> bool:
    """Tell whether it came in spite of the cordon, in place of a pod that was told to leave. So would the next."""
    return pod["metadata"]["uid"] not in evicted and nodes.controller(pod).get("uid") in evicted.values()


def is_endless(pod: Pod) -> bool:
    return pod["spec"].get("restartPolicy") == "Always" and "deletionTimestamp" not in pod["metadata"]


def runtime_uid(pod: Pod) -> str:
    """Return the uid in the pod's cgroup, which for a static pod is not its mirror's."""
    metadata = pod["metadata"]
    return str(metadata.get("annotations", {}).get(nodes.MIRROR, metadata["uid"]))


def describe(pod: Pod) -> str:
    since = pod["status"].get("startTime") or pod["metadata"]["creationTimestamp"]
    notes = [f"since {since}", "it will never end by itself" if is_endless(pod) else "", claims.held(pod).forbidden]
    return f"pod {nodes.pod_name(pod)} ({'; '.join(filter(None, notes))})"


def unreadable_claims(pods: Iterable[Pod]) -> list[Finding]:
    """Name the right for want of which these count as jobs."""
    unread = {nodes.pod_name(pod): right for pod in pods if (right := claims.held(pod).forbidden)}
    if not unread:
        return []
    return [finding("claims_unreadable", f"Pod {some(unread)} has a claim, and {min(unread.values())}.")]


def _is_monitor(pod: Pod) -> bool:
    """Admin access takes no GPU from anyone. A batch job is still work that an eviction would lose."""
    return claims.held(pod).admin_access and nodes.owner_kind(pod) != ("batch", "Job")


def _is_service(pod: Pod, holding_gpus: Collection[str]) -> bool:
    annotations = pod["metadata"].get("annotations", {})
    return (
        (_is_monitor(pod) or (nodes.owner_kind(pod)[1] == "ReplicaSet" and runtime_uid(pod) not in holding_gpus))
        and not nodes.uses_gpu(pod)
        and not any(annotations.get(name, "").lower() == value for name, value in NOT_TO_EVICT.items())
    )
