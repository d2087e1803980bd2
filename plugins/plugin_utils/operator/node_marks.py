"""The labels and annotations that a node should have. Pure: no cluster is touched here."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Refusal
from ..cluster import cordon
from ..cluster.nodes import HOST, PREFIX, Node, label_value

PRESENT = "nvidia.com/gpu.present"
DEPLOY = "nvidia.com/gpu.deploy."
OPERANDS, VALIDATOR_LABEL, PLUGIN_LABEL = (
    DEPLOY + each for each in ("operands", "operator-validator", "device-plugin")
)
KEPT_OFF = f"{PREFIX}/operator-kept-off"
MIG_MANAGER_LABEL, MIG_MANAGER_KEPT_OFF = f"{DEPLOY}mig-manager", f"{PREFIX}/mig-manager-kept-off"
DCGM_LABELS = tuple(DEPLOY + each for each in ("dcgm", "dcgm-exporter", "dcgm-dra", "dcgm-exporter-dra"))
DCGM_PAUSED = f"{PREFIX}/dcgm-paused"
# The validator holds no GPU, but it tests them again only when it starts.
HOLDERS = ("device-plugin", "gpu-feature-discovery", "mig-manager", "nvsm", "operator-validator")
HOLDER_LABELS = (*DCGM_LABELS, *(DEPLOY + each for each in HOLDERS))
DRA_DRIVER_LABEL, DRA_VALIDATOR_LABEL = f"{DEPLOY}dra-driver", f"{DEPLOY}dra-validator"
# NVIDIA's guide to the separate DRA driver has users place it by this label.
SEPARATE_DRA_LABEL = "nvidia.com/dra-kubelet-plugin"
DRA_WITHDRAWN = f"{PREFIX}/dra-withdrawn"
EXACT_VERSION = f"{PREFIX}/driver-package-version"
MIG_CONFIG = "nvidia.com/mig.config"
MIG_STATE = f"{MIG_CONFIG}.state"
FORMAT = 1

Marks = dict[str, str | None]


@dataclass(frozen=True)
class Facts:
    """What a run knows of a node's host."""

    host_name: str
    driver: str | None
    """The package version of the loaded driver."""
    pool: str = ""
    revision: int = 0
    """The pool's revision that it runs, if it runs one."""
    staged: bool = False
    fault: str | None = None
    health_known: bool = True
    busy: bool = False


def patch(node: Node, label_prefix: str, facts: Facts, claim: bool) -> dict[str, Any] | None:
    """Return the merge patch that a node needs. With `claim`, it gets the ownership label too."""
    marks = driver_marks(label_prefix, facts.driver)["metadata"]
    labels, annotations = marks["labels"], marks["annotations"]
    labels |= {f"{label_prefix}/managed": "true"} if claim else {}
    labels |= {f"{label_prefix}/pool": facts.pool} if facts.pool else {}
    note = {"format": FORMAT, "name": facts.host_name, "revision": facts.revision, "staged": facts.staged}
    annotations[HOST] = json.dumps(note)
    if facts.health_known:
        _keep_operator_off(node, facts.fault, facts.busy, labels, annotations)
    return _difference(node, labels, annotations)


def driver_marks(label_prefix: str, driver: str | None) -> dict[str, Any]:
    labels = {
        f"{label_prefix}/driver-version": driver and label_value(driver),
        f"{label_prefix}/driver-branch": driver and str(versions.branch(driver)),
    }
    return {"metadata": {"labels": labels, "annotations": {EXACT_VERSION: driver}}}


def readmission(node: Node) -> dict[str, Any] | None:
    if KEPT_OFF not in node.annotations:
        return None
    return _difference(node, _users_labels(node) | _dra_labels_back(node), {KEPT_OFF: None, DRA_WITHDRAWN: None})


def kept_off_for(node: Node) -> str:
    """Return the code of the finding that keeps the operands off, if one does."""
    try:
        return str(node.note(KEPT_OFF).get("finding", ""))
    except Refusal as refusal:  # One Node's annotation must not cost a report on all of them.
        return refusal.finding.code


def has_gpu_cluster(node: Node) -> bool:
    return DRA_DRIVER_LABEL in node.labels


def is_switched_off_by_user(node: Node) -> bool:
    label = DRA_DRIVER_LABEL if has_gpu_cluster(node) else OPERANDS
    is_ours = KEPT_OFF in node.annotations or label in _dra_labels_back(node)
    return node.labels.get(label) == "false" and not is_ours


def dra_withdrawal(node: Node, labels: Iterable[str]) -> dict[str, Any] | None:
    """The Operator sets a missing label to "true". Any other value is the user's, and stays."""
    if not (on := [name for name in labels if node.labels.get(name, "") in ("true", "")]):
        return None
    note = {"format": FORMAT, "labels": sorted({*on, *_dra_labels_back(node)})}
    return _difference(node, dict.fromkeys(on, "false"), {DRA_WITHDRAWN: json.dumps(note)})


def dra_restoration(node: Node) -> dict[str, Any] | None:
    return None if KEPT_OFF in node.annotations else _difference(node, _dra_labels_back(node), {DRA_WITHDRAWN: None})


def _dra_labels_back(node: Node) -> Marks:
    """They are not just removed, since that would not wake the Operator to set them again."""
    return {name: "true" for name in node.note(DRA_WITHDRAWN).get("labels", []) if node.labels.get(name) == "false"}


def switched_off(node: Node) -> str:
    """Return the label that keeps the validator off the node, and with it the operands that wait for it."""
    return next((each for each in (OPERANDS, VALIDATOR_LABEL) if node.labels.get(each) == "false"), "")


def mig_marks(node: Node, layout: str) -> dict[str, Any]:
    """Ask the Operator's MIG manager for a layout. Its verdict on the last one goes, so that none is mistaken."""
    labels = {MIG_CONFIG: layout, MIG_STATE: None}
    if MIG_MANAGER_KEPT_OFF not in node.annotations:
        return {"metadata": {"labels": labels}}
    return {"metadata": {"labels": labels | {MIG_MANAGER_LABEL: None}, "annotations": {MIG_MANAGER_KEPT_OFF: None}}}


def dcgm_pause(node: Node, labels: Iterable[str] = DCGM_LABELS) -> dict[str, Any] | None:
    """Only "true" brings a pod, so any other value is the user's, and stays."""
    if not (on := [name for name in labels if node.labels.get(name) == "true"]):
        return None
    note = {"format": FORMAT, "labels": sorted({*on, *_paused(node)})}
    return _difference(node, dict.fromkeys(on, "false"), {DCGM_PAUSED: json.dumps(note)})


def dcgm_restoration(node: Node) -> dict[str, Any] | None:
    return _difference(node, dict.fromkeys(_paused(node), "true"), {DCGM_PAUSED: None})


def _paused(node: Node) -> list[str]:
    """Return the labels that are still as `dcgm_pause` left them."""
    noted = node.note(DCGM_PAUSED).get("labels", [])
    return [name for name in HOLDER_LABELS if name in noted and node.labels.get(name) == "false"]


def removal(node: Node, label_prefix: str, keep_operator_off: bool) -> dict[str, Any] | None:
    """Return the patch for a node that loses its driver. An Operator that stays would stall on it."""
    labels, annotations = _unmarked(label_prefix)
    labels |= dict.fromkeys(_paused(node), "true")
    annotations[DCGM_PAUSED] = None
    _keep_operator_off(node, "nvidia_smi_missing" if keep_operator_off else None, False, labels, annotations)
    return _difference(node, labels, annotations)


def retirement(label_prefix: str) -> dict[str, Any]:
    """Return the patch for a node that is no longer ours. A cordon stays, and becomes the user's to lift."""
    labels, annotations = _unmarked(label_prefix)
    return {"metadata": {"labels": labels, "annotations": annotations | {cordon.ANNOTATION: None}}}


def _unmarked(label_prefix: str) -> tuple[Marks, Marks]:
    marks = driver_marks(label_prefix, None)["metadata"]
    labels = marks["labels"] | dict.fromkeys((f"{label_prefix}/managed", f"{label_prefix}/pool"))
    return labels, marks["annotations"] | dict.fromkeys((HOST, cordon.LAST_MAINTENANCE, MIG_MANAGER_KEPT_OFF))


def _keep_operator_off(node: Node, fault: str | None, busy: bool, labels: Marks, annotations: Marks) -> None:
    ours = KEPT_OFF in node.annotations
    if fault and not busy and not is_switched_off_by_user(node):
        saved = {name: value for name, value in sorted(_users_labels(node).items()) if value}
        saved |= {OPERANDS: "false"} if not ours and node.labels.get(OPERANDS) == "false" else {}
        labels[OPERANDS] = "false"
        annotations[KEPT_OFF] = json.dumps({"format": FORMAT, "finding": fault} | ({"labels": saved} if saved else {}))
    elif ours and not fault:
        labels.update(_users_labels(node) | _dra_labels_back(node))
        annotations[KEPT_OFF] = annotations[DRA_WITHDRAWN] = None


def _users_labels(node: Node) -> Marks:
    """Return the deploy labels as the user had them.

    The Operator deletes them all while the operands are off, and afterwards sets those that are missing to "true".
    So they are saved in the patch that switches the operands off, and put back in the one that readmits them.
    """
    not_theirs = (OPERANDS, *_paused(node), *_dra_labels_back(node))
    own = {
        name: value
        for name, value in node.labels.items()
        # NVIDIA's MIG and driver managers pause an operand for a moment through its label.
        if name.startswith(DEPLOY)
        and name not in not_theirs
        and value not in ("true", "")
        and "paused-for-" not in value
    }
    return {OPERANDS: None, **node.note(KEPT_OFF).get("labels", {}), **own}


def _difference(node: Node, labels: Marks, annotations: Marks) -> dict[str, Any] | None:
    metadata = {
        "labels": {name: value for name, value in labels.items() if node.labels.get(name) != value},
        "annotations": {name: value for name, value in annotations.items() if node.annotations.get(name) != value},
    }
    return {"metadata": metadata} if any(metadata.values()) else None
