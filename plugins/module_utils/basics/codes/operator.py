"""Findings about the GPU Operator's release."""

from __future__ import annotations

from .entry import fatal, warning

OPERATOR = {
    "chart_unavailable": fatal(
        "Helm cannot get the GPU Operator's chart.", "Check gpu_operator_version and gpu_operator_repository."
    ),
    "operator_foreign": fatal(
        "It is not clear which Helm release is the GPU Operator.",
        "Remove the other release or choose another name; or set gpu_operator_enabled to false.",
    ),
    "operator_manages_driver": fatal(
        "The cluster's GPU Operator runs its own driver or toolkit there, which would clash with the host's.",
        "Move the nodes over one by one, as docs/operator.md describes.",
    ),
    "operator_unsupported": warning(
        "This is outside NVIDIA's support matrix, though it may well work.", "Check before you rely on their support."
    ),
    "helm_failed": fatal("Helm could not install the GPU Operator.", "Fix the cause that is quoted, then run again."),
}
