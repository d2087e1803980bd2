"""The labels and annotations that a node should have. Pure: no cluster is touched here."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import versions
from ..cluster import cordon
from ..cluster.nodes import HOST, PREFIX, Node, label_value

OPERANDS = "nvidia.com/gpu.deploy.operands"
KEPT_OFF = f"{PREFIX}/operator-kept-off"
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
    return _difference(node, {OPERANDS: None}, {KEPT_OFF: None}) if KEPT_OFF in node.annotations else None


def mig_marks(layout: str) -> dict[str, Any]:
    """Ask the Operator's MIG manager for a layout. Its verdict on the last one goes, so that none is mistaken."""
    return {"metadata": {"labels": {MIG_CONFIG: layout, MIG_STATE: None}}}


def removal(node: Node, label_prefix: str, keep_operator_off: bool) -> dict[str, Any] | None:
    """Return the patch for a node that loses its driver. An Operator that stays would stall on it."""
    labels, annotations = _unmarked(label_prefix)
    _keep_operator_off(node, "nvidia_smi_missing" if keep_operator_off else None, False, labels, annotations)
    return _difference(node, labels, annotations)


def retirement(label_prefix: str) -> dict[str, Any]:
    """Return the patch for a node that is no longer ours. A cordon stays, and becomes the user's to lift."""
    labels, annotations = _unmarked(label_prefix)
    return {"metadata": {"labels": labels, "annotations": annotations | {cordon.ANNOTATION: None}}}


def _unmarked(label_prefix: str) -> tuple[Marks, Marks]:
    marks = driver_marks(label_prefix, None)["metadata"]
    labels = marks["labels"] | dict.fromkeys((f"{label_prefix}/managed", f"{label_prefix}/pool"))
    return labels, marks["annotations"] | dict.fromkeys((HOST, cordon.LAST_WINDOW))


def _keep_operator_off(node: Node, fault: str | None, busy: bool, labels: Marks, annotations: Marks) -> None:
    ours = KEPT_OFF in node.annotations
    if fault and not busy and (ours or node.labels.get(OPERANDS) != "false"):
        labels[OPERANDS] = "false"
        annotations[KEPT_OFF] = json.dumps({"format": FORMAT, "finding": fault})
    elif ours and not fault:
        labels[OPERANDS] = annotations[KEPT_OFF] = None


def _difference(node: Node, labels: Marks, annotations: Marks) -> dict[str, Any] | None:
    metadata = {
        "labels": {name: value for name, value in labels.items() if node.labels.get(name) != value},
        "annotations": {name: value for name, value in annotations.items() if node.annotations.get(name) != value},
    }
    return {"metadata": metadata} if any(metadata.values()) else None
