"""Keeping the Operator's MIG manager off a node that someone has partitioned by hand. Pure.

The Operator labels a node that names no layout `all-disabled`, and the manager applies the label whenever it starts.
"""

from __future__ import annotations

import json
from typing import Any

from ...module_utils.health.assess import Health
from ..cluster.nodes import NOTE_FORMAT, Node
from .node_marks import MIG_CONFIG, MIG_MANAGER_KEPT_OFF, MIG_MANAGER_LABEL, MIG_STATE, OPERANDS

NO_MIG = "all-disabled"


def patch(node: Node, health: Health | None, desired_layout: str, busy: bool) -> dict[str, Any] | None:
    """Return the merge patch that keeps the manager off the node, or lets it back once a layout is asked for."""
    layout = node.labels.get(MIG_CONFIG) or ""
    if not busy and layout and (layout != NO_MIG or layout == desired_layout):
        return _marks(None, None) if MIG_MANAGER_KEPT_OFF in node.annotations else None
    # A manager that has reported on the label was there first, so MIG may just be on its way off.
    unmanaged = not layout or (layout == NO_MIG and MIG_STATE not in node.labels)
    # The Operator removes the label while all operands are off.
    exposed = "false" not in (node.labels.get(MIG_MANAGER_LABEL), node.labels.get(OPERANDS))
    if has_mig(health) and unmanaged and exposed:
        return _marks("false", json.dumps({"format": NOTE_FORMAT}))
    return None


def is_undone_by_restart(node: Node, health: Health | None) -> bool:
    """Tell whether the node was partitioned behind the back of a manager that runs there."""
    return has_mig(health) and (node.labels.get(MIG_CONFIG), node.labels.get(MIG_MANAGER_LABEL)) == (NO_MIG, "true")


def has_mig(health: Health | None) -> bool:
    return bool(health and any(gpu.mig_mode == "Enabled" for gpu in health.gpus))


def _marks(label: str | None, note: str | None) -> dict[str, Any]:
    return {"metadata": {"labels": {MIG_MANAGER_LABEL: label}, "annotations": {MIG_MANAGER_KEPT_OFF: note}}}
