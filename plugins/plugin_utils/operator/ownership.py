"""Whether the cluster's Operator is for the collection to change, and whether it leaves the driver to the hosts."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ...module_utils.basics.findings import Refusal, some
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from . import values
from .edits import GPU_CLUSTER, POLICY, Edits

DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"
DEPLOY = "nvidia.com/gpu.deploy"
HOST_PARTS = {"driver": f"{DEPLOY}.driver", "toolkit": f"{DEPLOY}.container-toolkit"}
# How the labels and annotations of these tools start.
GITOPS = {
    "argocd.argoproj.io/": "Argo CD",
    "helm.toolkit.fluxcd.io/": "Flux",
    "kustomize.toolkit.fluxcd.io/": "Flux",
    "objectset.rio.cattle.io/": "Fleet",
}


def other_manager(cluster: Cluster, policy: dict[str, Any], has_release: bool, nodes: Collection[Node]) -> str:
    spec, dra = policy["spec"], policy.get("kind") == GPU_CLUSTER
    labels = [] if dra else [label for part, label in HOST_PARTS.items() if spec.get(part, {}).get("enabled", True)]
    _refuse_unless_off(labels, nodes)
    if dra or spec.get("driver", {}).get("useNvidiaDriverCRD"):  # Those run even with driver.enabled false.
        refuse_driver_objects(cluster, nodes)
    if dra and next(cluster.items(DRIVERS), None):
        labels = [HOST_PARTS["driver"]]
    marks = [*policy["metadata"].get("labels", {}), *policy["metadata"].get("annotations", {})]
    tool = next((tool for prefix, tool in GITOPS.items() if any(mark.startswith(prefix) for mark in marks)), "")
    return tool or ("its migration to host drivers" if labels else "" if has_release else "a tool other than Helm")


def refuse_driver_objects(cluster: Cluster, nodes: Collection[Node]) -> None:
    for driver in cluster.items(DRIVERS):
        # The Operator gives every GPU node the label gpu.present, also one that it has yet to see.
        selector = (driver["spec"].get("nodeSelector") or {}).items() - {("nvidia.com/gpu.present", "true")}
        selected = [node for node in nodes if selector <= node.labels.items()]
        _refuse_unless_off([HOST_PARTS["driver"]], selected, f"NVIDIADriver {driver['metadata']['name']} exists, and ")


def refuse_own_driver(manifest: list[dict[str, Any]], edits: Edits) -> None:
    """An adopted release's values may switch on what is off now, for example those of a revision that failed."""
    if {GPU_CLUSTER, "NVIDIADriver"} <= {each["kind"] for each in manifest}:
        evidence = "With the release's own values, this change would turn on driver.enabled."
        raise Refusal("operator_manages_driver", evidence, remedy="Set it to false in gpu_operator_values.")
    patched = {each.path for each in edits.kept if each.kind == POLICY}
    for policy in [each for each in manifest if each["kind"] == POLICY]:
        paths = [path for part in HOST_PARTS if (path := ("spec", part, "enabled")) not in patched]
        if switched_on := [".".join(path[1:]) for path in paths if values.at(policy, path)]:
            remedy = "Set driver.enabled and toolkit.enabled to false in gpu_operator_values."
            evidence = f"With the release's own values, this change would turn on {some(switched_on)}."
            raise Refusal("operator_manages_driver", evidence, remedy=remedy)


def _refuse_unless_off(labels: list[str], nodes: Iterable[Node], lead: str = "") -> None:
    if affected := [node.name for node in nodes if any(node.labels.get(label) != "false" for label in labels)]:
        raise Refusal("operator_manages_driver", f"{lead}{some(labels)} is not false on {some(affected)}.")
