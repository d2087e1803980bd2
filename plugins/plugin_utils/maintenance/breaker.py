"""The circuit breaker: many nodes that turn sick together point to a bad check or a shared cause. Pure."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils.basics.findings import Finding, finding, some
from . import slots

AT_ONCE = 3600
"""For how long a quarantine counts. A node that has long waited for its spare part says nothing of the others."""


def is_recent(since: int, now: float) -> bool:
    return now - since < AT_ONCE


def tripped(pool: str, sick: Collection[str], size: int, share: str) -> Finding | None:
    if len(sick) <= (most := slots.limit(share, size)):
        return None
    evidence = f"{len(sick)} of the {size} nodes of pool {pool} have turned sick at once: {some(sorted(sick))}."
    return finding("repair_halted", f"{evidence} gpu_maintenance_repair_max_sick allows {most}.")
