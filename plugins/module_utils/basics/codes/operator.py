"""Findings about the GPU Operator's release."""

from __future__ import annotations

from .entry import fatal, warning

OPERATOR = {
    "health_unchecked": fatal(
        "The GPU Operator is let in only after the health gate, and this run has left the gate out.",
        "Run site.yml or the role gpu_operator from its first task.",
    ),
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
    "operator_uses_dra": warning(
        "The Operator hands out GPUs through DRA, and runs neither a device plugin nor a MIG manager.",
        "Remove the variables that are named.",
    ),
    "operator_part_exists": warning(
        "The cluster already runs a part of the GPU Operator's chart, and a node must not run two.",
        "See that it runs on every GPU node.",
    ),
    "operator_edited": warning(
        "The cluster differs from the values of the Operator's release, because someone edited it.",
        "Put the edits that you want into gpu_operator_values, and undo the others with kubectl.",
    ),
    "operator_pods_forbidden": fatal(
        "Pod Security keeps the Operator's privileged pods out of its namespace.",
        "Label the namespace pod-security.kubernetes.io/enforce=privileged.",
    ),
    "helm_failed": fatal("Helm could not install the GPU Operator.", "Fix the cause that is quoted, then run again."),
}
