"""The labels and annotations that a node should have. Pure: no cluster is touched here."""

from __future__ import annotations

import json
from typing import Any

from ..cluster.nodes import PREFIX, Node, label_value

OPERANDS = "nvidia.com/gpu.deploy.operands"
KEPT_OFF = f"{PREFIX}/operator-kept-off"
EXACT_VERSION = f"{PREFIX}/driver-package-version"
MIG_CONFIG = "nvidia.com/mig.config"
MIG_STATE = f"{MIG_CONFIG}.state"
FORMAT = 1


def patch(node: Node, label_prefix: str, driver: str | None, fault: str | None, busy: bool) -> dict[str, Any] | None:
    """Return the merge patch that a node needs, given its loaded driver and the code of what is wrong with it."""
    marks = driver_marks(label_prefix, driver)["metadata"]
    labels, annotations = marks["labels"] | {f"{label_prefix}/managed": "true"}, marks["annotations"]
    ours = KEPT_OFF in node.annotations
    if fault and not busy and (ours or node.labels.get(OPERANDS) != "false"):
        labels[OPERANDS] = "false"
        annotations[KEPT_OFF] = json.dumps({"format": FORMAT, "finding": fault})
    elif ours and not fault:
        labels[OPERANDS] = annotations[KEPT_OFF] = None
    return _difference(node, labels, annotations)


def driver_marks(label_prefix: str, driver: str | None) -> dict[str, Any]:
    labels = {f"{label_prefix}/driver-version": driver and label_value(driver)}
    return {"metadata": {"labels": labels, "annotations": {EXACT_VERSION: driver}}}


def mig_marks(layout: str) -> dict[str, Any]:
    """Ask the Operator's MIG manager for a layout. Its verdict on the last one goes, so that none is mistaken."""
    return {"metadata": {"labels": {MIG_CONFIG: layout, MIG_STATE: None}}}


def removal(node: Node, label_prefix: str, keep_operator_off: bool) -> dict[str, Any] | None:
    """Return the patch for a node that loses its driver. An Operator that stays would stall on it."""
    change = patch(node, label_prefix, None, "nvidia_smi_missing" if keep_operator_off else None, busy=False)
    marks = change["metadata"] if change else {"labels": {}, "annotations": {}}
    return _difference(node, marks["labels"] | {f"{label_prefix}/managed": None}, marks["annotations"])


def _difference(node: Node, labels: dict[str, str | None], annotations: dict[str, str | None]) -> dict[str, Any] | None:
    metadata = {
        "labels": {name: value for name, value in labels.items() if node.labels.get(name) != value},
        "annotations": {name: value for name, value in annotations.items() if node.annotations.get(name) != value},
    }
    return {"metadata": metadata} if any(metadata.values()) else None
