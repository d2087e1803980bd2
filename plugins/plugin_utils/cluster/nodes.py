"""Nodes and their pods, as the collection needs to see them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Refusal
from ...module_utils.host.system import System
from ...module_utils.maintenance.operation import Operation
from . import claims
from .api import Cluster

PREFIX = "baremetal.gpu"
# k3s and RKE2 can have nodes that run only etcd.
CONTROL_PLANE_LABELS = (
    *(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd")),
    "node.kubernetes.io/microk8s-controlplane",
)
GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu|mig-)")
# Volcano, HAMi and others name their shares of a GPU in many ways. KAI and Run:ai ask by annotation.
GPU_REQUEST = re.compile(r"gpu|^nvidia\.com/mig-", re.IGNORECASE)
GPU_SHARES = ("gpu-fraction", "gpu-memory")
OPERATORS = {("nvidia.com", "ClusterPolicy"), ("nvidia.com", "GPUCluster")}
CORDON = f"{PREFIX}/cordon"
HOST = f"{PREFIX}/host"
MIRROR = "kubernetes.io/config.mirror"
NOTE_FORMAT = 1
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class Node:
    raw: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def path(self) -> str:
        return f"/api/v1/nodes/{self.name}"

    @property
    def version(self) -> str:
        return str(self.raw["metadata"]["resourceVersion"])

    @property
    def host_name(self) -> str:
        """The name that its host has in the inventory."""
        return str(self.note(HOST).get("name", ""))

    def note(self, annotation: str) -> dict[str, Any]:
        """Read one of the collection's annotations."""
        text = self.raw["metadata"].get("annotations", {}).get(annotation)
        try:
            note = dict(json.loads(text)) if text else {"format": NOTE_FORMAT}
        except (ValueError, TypeError):
            note = {}
        if note.pop("format", None) != NOTE_FORMAT:
            evidence = f"Annotation {annotation} of Node {self.name} is not of format {NOTE_FORMAT}."
            raise Refusal("record_unreadable", evidence, remedy="Upgrade the collection, or remove the annotation.")
        return note

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.raw["metadata"].get("labels", {}))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.raw["metadata"].get("annotations", {}))

    @property
    def cordoned(self) -> bool:
        return bool(self.raw["spec"].get("unschedulable"))

    @property
    def is_out(self) -> bool:
        return self.cordoned or not self.ready

    @property
    def why_out(self) -> str:
        return "cordoned" if self.cordoned else "" if self.ready else "NotReady"

    @property
    def is_control_plane(self) -> bool:
        return any(label in self.labels for label in CONTROL_PLANE_LABELS)

    @property
    def ready(self) -> bool:
        return any(
            (each["type"], each["status"]) == ("Ready", "True") for each in self.raw["status"].get("conditions", [])
        )

    @property
    def allocatable_gpus(self) -> int:
        resources = self.raw["status"].get("allocatable", {})
        return sum(int(count.replace("k", "000")) for name, count in resources.items() if GPU_RESOURCE.match(name))

    @property
    def identity(self) -> tuple[str, str]:
        info = self.raw["status"].get("nodeInfo", {})
        return info.get("systemUUID", "").lower(), info.get("bootID", "")


class Nodes:
    """The cluster's Nodes, found by what a host is and never by its name alone."""

    def __init__(self, nodes: Iterable[dict[str, Any]]) -> None:
        self._all = [Node(each) for each in nodes]
        self._by_identity = {node.identity: node for node in self._all}
        self._by_host = {node.host_name: node for node in self._all if node.host_name}
        self._by_name = {node.name: node for node in self._all}

    @classmethod
    def of(cls, cluster: Cluster) -> Nodes:
        return cls(cluster.items("/api/v1/nodes"))

    def __iter__(self) -> Iterator[Node]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    @cached_property
    def _by_operation(self) -> dict[str, Node]:
        return {name: node for node in self._all if node.cordoned and (name := node.note(CORDON).get("operation"))}

    def find(
        self, host_name: str, system: System | None, operation: Operation | None = None, slot_key: str = ""
    ) -> Node | None:
        """While a host and its kubelet disagree on the boot, or the host is silent, an earlier match holds."""
        # Some vendors give every board the same UUID, so the boot must match too.
        if system and (node := self._by_identity.get((system.uuid, system.boot_id))):
            return node
        earlier = [self._by_name.get(slot_key), self._by_host.get(host_name)]
        if operation:
            before_the_reboot = self._by_identity.get((system.uuid, operation.boot_id)) if system else None
            earlier[:0] = [self._by_name.get(operation.node), self._by_operation.get(operation.id), before_the_reboot]
        return next((node for node in earlier if node and (not system or node.identity[0] == system.uuid)), None)


def pods_on(cluster: Cluster, node: Node) -> list[dict[str, Any]]:
    return pods_of(cluster, node.name)


def pods_of(cluster: Cluster, node_name: str) -> list[dict[str, Any]]:
    found = cluster.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node_name},{UNFINISHED}")
    return claims.resolve(cluster, found)


def pod_name(pod: Mapping[str, Any]) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def pod_path(pod: Mapping[str, Any]) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def controller(pod: Mapping[str, Any]) -> dict[str, Any]:
    owners = pod["metadata"].get("ownerReferences", [])
    return dict(next((each for each in owners if each.get("controller")), {}))


def owner_kind(pod: Mapping[str, Any]) -> tuple[str, str]:
    """Return the API group and the kind of the pod's controller."""
    return _kind(controller(pod))


def belongs_to_node(pod: Mapping[str, Any]) -> bool:
    """DaemonSet pods, static pods and the Operator's own test pods are part of a node, not work on it."""
    owners = map(_kind, pod["metadata"].get("ownerReferences", []))
    is_static = MIRROR in pod["metadata"].get("annotations", {})
    return is_static or any(each[1] == "DaemonSet" or each in OPERATORS for each in owners)


def uses_gpu(pod: Mapping[str, Any]) -> bool:
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    limits = [each.get("resources", {}).get("limits", {}) for each in containers]
    asked = any(GPU_REQUEST.search(name) and count != "0" for each in limits for name, count in each.items())
    shares = any(name in pod["metadata"].get("annotations", {}) for name in GPU_SHARES)
    return asked or shares or claims.held(pod).gpu


def _kind(owner: Mapping[str, Any]) -> tuple[str, str]:
    return owner.get("apiVersion", "").rpartition("/")[0], owner.get("kind", "")


def label_value(package_version: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "_", versions.without_epoch(package_version))[:63].strip("._-")
