"""Findings about Dynamic Resource Allocation."""

from __future__ import annotations

from .entry import fatal, warning

DRA = {
    "dra_switch_refused": fatal(
        "The GPU Operator has either a ClusterPolicy or a GPUCluster, and NVIDIA supports no switch in place.",
        "Take the switch out of your settings; or end the GPU jobs, uninstall the Operator, and run site.yml again.",
    ),
    "dra_unsupported": fatal(
        "The cluster lacks something that the Operator's GPUCluster needs, so it is not installed.",
        "Meet the requirements in docs/dra.md, or leave DRA off.",
    ),
    "claims_unreadable": warning(
        "A pod's ResourceClaim cannot be read, so the pod counts as a GPU job.",
        "Grant the rights in examples/rbac-dra.yml.",
    ),
}
