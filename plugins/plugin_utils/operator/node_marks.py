"""The labels and annotations that a node should have. Pure: no cluster is touched here."""

from __future__ import annotations

import json
from typing import Any

from ..cluster.nodes import PREFIX, Node, label_value

OPERANDS = "nvidia.com/gpu.deploy.operands"
KEPT_OFF = f"{PREFIX}/operator-kept-off"
EXACT_VERSION = f"{PREFIX}/driver-package-version"
FORMAT = 1


def patch(node: Node, label_prefix: str, driver: str | None, fault: str | None, busy: bool) -> dict[str, Any] | None:
    """Return the merge patch that a node needs, given its loaded driver and the code of what is wrong with it."""
    labels = {f"{label_prefix}/managed": "true", f"{label_prefix}/driver-version": driver and label_value(driver)}
    annotations = {EXACT_VERSION: driver}
    ours = KEPT_OFF in node.annotations
    if fault and not busy and (ours or node.labels.get(OPERANDS) != "false"):
        labels[OPERANDS] = "false"
        annotations[KEPT_OFF] = json.dumps({"format": FORMAT, "finding": fault})
    elif ours and not fault:
        labels[OPERANDS] = annotations[KEPT_OFF] = None
    metadata = {
        "labels": {name: value for name, value in labels.items() if node.labels.get(name) != value},
        "annotations": {name: value for name, value in annotations.items() if node.annotations.get(name) != value},
    }
    return {"metadata": metadata} if any(metadata.values()) else None
