"""What a pod's ResourceClaims hold. They are read only for a pod that has one, so other clusters need no right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from .api import ApiError, Cluster

Pod = dict[str, Any]

GPU_DRIVER, DOMAIN_DRIVER = "gpu.nvidia.com", "compute-domain.nvidia.com"
# Kubernetes 1.33 and 1.32 serve only the later ones.
APIS = tuple(f"/apis/resource.k8s.io/{version}" for version in ("v1", "v1beta2", "v1beta1"))
# Beyond this many claims, one list is cheaper than a request for each.
MOST_GETS = 50
RESOLVED = "baremetal.gpu/claims"
# The labels that place a GPUCluster's validator, DCGM and exporter, whose claims are all for admin access.
WATCHER_LABELS = tuple(f"nvidia.com/gpu.deploy.{each}" for each in ("dra-validator", "dcgm-dra", "dcgm-exporter-dra"))


@dataclass(frozen=True)
class Held:
    gpu: bool = False
    """Whether the pod has a GPU, or may have: unknown is not idle."""
    admin_access: bool = False
    needs_plugin: bool = False
    """Whether it can end only while NVIDIA's kubelet plugin runs."""
    forbidden: str = ""
    """The right that is missing to know more."""


UNKNOWN = Held(gpu=True, needs_plugin=True)


def held(pod: Mapping[str, Any]) -> Held:
    """Return what `resolve` has found, or else the most that the pod may hold."""
    if RESOLVED in pod:
        return Held(**pod[RESOLVED])
    if not _names(pod):
        return Held()
    return Held(admin_access=True, needs_plugin=True) if is_the_operators(pod) else UNKNOWN


def resolve(cluster: Cluster, pods: Iterable[Pod]) -> list[Pod]:
    """Return the pods, with what their claims hold."""
    listed = list(pods)
    unknown = {at: pod for at, pod in enumerate(listed) if held(pod) == UNKNOWN and pod["spec"].get("nodeName")}
    wanted = {(pod["metadata"]["namespace"], name) for pod in unknown.values() for name in _names(pod) if name}
    verb = "list" if len(wanted) > MOST_GETS else "get"
    everything = cache(lambda: {_key(each): each for each in items(cluster, "resourceclaims")})
    read = cache(lambda key: everything().get(key) if verb == "list" else _get(cluster, *key))
    forbidden = None
    for at, pod in unknown.items():
        namespace = pod["metadata"]["namespace"]
        try:
            found = forbidden or _sum([read((namespace, name)) if name else None for name in _names(pod)])
        except ApiError as error:
            if error.status != 403:
                raise
            found = forbidden = Held(True, needs_plugin=True, forbidden=missing_right(verb, "resourceclaims"))
        listed[at] = pod | {RESOLVED: vars(found)}
    return listed


def items(cluster: Cluster, kind: str, **query: str) -> list[dict[str, Any]]:
    return next(filter(None, (list(cluster.items(f"{api}/{kind}", **query)) for api in APIS)), [])


def missing_right(verb: str, kind: str) -> str:
    return f"the account may not {verb} {kind} in the API group resource.k8s.io"


def _get(cluster: Cluster, namespace: str, name: str) -> dict[str, Any] | None:
    paths = (f"{api}/namespaces/{namespace}/resourceclaims/{name}" for api in APIS)
    return next(filter(None, map(cluster.get, paths)), None)


def _key(claim: Mapping[str, Any]) -> tuple[str, str]:
    return claim["metadata"]["namespace"], claim["metadata"]["name"]


def _names(pod: Mapping[str, Any]) -> list[str]:
    """Return its claims' names, with "" for one that is still to be made from a template."""
    status = pod.get("status", {})
    # A status without a name says that no claim was needed.
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses", [])}
    names = [
        each.get("resourceClaimName") or made.get(each["name"], "") for each in pod["spec"].get("resourceClaims", [])
    ]
    names.append(status.get("extendedResourceClaimStatus", {}).get("resourceClaimName"))
    return [name for name in names if name is not None]


def is_the_operators(pod: Mapping[str, Any]) -> bool:
    owners = pod["metadata"].get("ownerReferences", [])
    placed = any(label in pod["spec"].get("nodeSelector", {}) for label in WATCHER_LABELS)
    return placed and any(each.get("kind") == "DaemonSet" for each in owners)


def _sum(claims: list[dict[str, Any] | None]) -> Held:
    allocations = [(claim or {}).get("status", {}).get("allocation") for claim in claims]
    if None in allocations:
        return UNKNOWN
    results = [result for each in allocations for result in _results(each)]
    admin = [bool(each.get("adminAccess")) for each in results if each["driver"] == GPU_DRIVER]
    return Held(not all(admin), any(admin), any(each["driver"] in (GPU_DRIVER, DOMAIN_DRIVER) for each in results))


def _results(allocation: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    yield from allocation.get("devices", {}).get("results", [])
