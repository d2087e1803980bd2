"""Fields of the release's objects that someone has edited, as NVIDIA's docs do with `kubectl patch`.

Helm patches a ClusterPolicy with the difference between two manifests, so an edit stays unless the change is to that
very field. In Kubernetes' own kinds it also resets each field that the manifest has.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics.findings import Finding, finding, some
from ..cluster.api import Cluster
from . import values
from .values import Path

Object = dict[str, Any]
Patch = tuple[str, Object]
"""An API path and a merge patch."""

POLICY, GPU_CLUSTER = CUSTOM = ("ClusterPolicy", "GPUCluster")
# The kinds that running jobs depend on: where each is served, and its part that counts.
KINDS = {
    POLICY: ("/apis/nvidia.com/v1/clusterpolicies", "spec"),
    GPU_CLUSTER: ("/apis/nvidia.com/v1alpha1/gpuclusters", "spec"),
    "ConfigMap": ("/api/v1/namespaces/{}/configmaps", "data"),
    "DaemonSet": ("/apis/apps/v1/namespaces/{}/daemonsets", "spec"),
}


@dataclass(frozen=True)
class Edit:
    kind: str
    name: str
    path: Path
    manager: str

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} of {self.kind} {self.name} (set by {self.manager})"


@dataclass
class Edits:
    """What a change of the release does to them."""

    kept: list[Edit] = field(default_factory=list)
    replaced: list[Edit] = field(default_factory=list)
    restore: list[Patch] = field(default_factory=list)
    """What puts the edits back after a rollback."""
    catch_up: list[Patch] = field(default_factory=list)
    """What a failed revision left in the ClusterPolicy, which Helm misses as it starts from the last deployed one."""

    def findings(self) -> list[Finding]:
        return [
            finding("operator_edited", f"The change {verb} {some(map(str, edits))}.")
            for verb, edits in (("keeps", self.kept), ("replaces", self.replaced))
            if edits
        ]


def foresee(cluster: Cluster, namespace: str, manifests: Sequence[list[Object]], new: list[Object]) -> Edits:
    """`manifests` are those of the revisions in effect."""
    edits = Edits()
    for target in [each for each in new if each["kind"] in KINDS]:
        earlier = [each for manifest in manifests for each in manifest if _identity(each) == _identity(target)]
        folder = KINDS[target["kind"]][0].format(target["metadata"].get("namespace") or namespace)
        path = f"{folder}/{target['metadata']['name']}"
        if earlier and (live := cluster.get(path)):
            _compare(edits, path, live, earlier, target)
    return edits


def _compare(edits: Edits, address: str, live: Object, earlier: list[Object], target: Object) -> None:
    kind, name = _identity(target)
    part = KINDS[kind][1]
    edited, kept = {}, set()
    for path, value in values.leaves({part: live.get(part) or {}}):
        if not (manager := _editor(live, path)) or all(values.at(each, path) == value for each in earlier):
            continue
        edited[path], wanted = value, values.at(target, path)
        if wanted == value:
            continue
        if any(_changes(each, target, path) for each in earlier) or (kind not in CUSTOM and wanted is not None):
            edits.replaced.append(Edit(kind, name, path, manager))
        else:
            edits.kept.append(Edit(kind, name, path, manager))
            kept.add(path)
    if edited:
        edits.restore.append((address, values.nested(edited)))
    if kind in CUSTOM and len(earlier) > 1:
        changed = {path for each in earlier for path in values.differences({part: each[part]}, {part: target[part]})}
        if behind := {path: values.at(target, path) for path in sorted(changed - kept)}:
            edits.catch_up.append((address, values.nested(behind)))


def _changes(old: Object, new: Object, path: Path) -> bool:
    """Tell whether the patch between two manifests sets this field, or removes a mapping that holds it."""
    return values.at(old, path) != values.at(new, path) or any(
        values.at(old, each) is not None and values.at(new, each) is None for each in _parents(path)
    )


def _parents(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path)))


def _editor(live: Object, path: Path) -> str:
    """Name who last wrote a field, unless that was Helm. Lists that Kubernetes merges by key are not followed."""
    for entry in live["metadata"].get("managedFields", []):
        if entry["manager"] != "helm" and values.at(entry.get("fieldsV1"), tuple(f"f:{name}" for name in path)) == {}:
            return str(entry["manager"])
    return ""


def _identity(each: Object) -> tuple[str, str]:
    return each["kind"], each.get("metadata", {}).get("name", "")
