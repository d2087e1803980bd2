"""Findings about the cluster and its Nodes."""

from __future__ import annotations

from .entry import fatal, warning

CLUSTER = {
    "cluster_unreachable": fatal(
        "The Kubernetes API cannot be used.", "Check baremetal_gpu_kubeconfig, its context and its credentials."
    ),
    "cluster_refused": fatal(
        "The Kubernetes API refuses the request.", "Grant the rights in examples/rbac.yml; site.yml also needs Helm's."
    ),
    "node_not_found": fatal(
        "The host runs a kubelet, but no Node in this cluster has its system UUID and boot ID.",
        "Check that the kubeconfig names this host's cluster, and that its kubelet has registered.",
    ),
    "node_not_joined": warning("The host is not in the cluster yet.", "Join it, then run again."),
    "operator_will_stall": warning(
        "The GPU Operator will stall on this node, so Kubernetes will not offer any of its GPUs.",
        "Replace the GPU, or use the host outside Kubernetes.",
    ),
    "validator_stuck": fatal(
        "The Operator's validator does not get past a stage, so pods may get GPUs that do not work, or none.",
        "Delete the validator's pod, or run site.yml; it never checks the host again by itself.",
    ),
    "validator_pending": warning(
        "The Operator's validator has not passed since the host booted. It may only be starting.",
        "Run doctor.yml in a few minutes.",
    ),
    "gpus_not_allocatable": fatal(
        "The node does not offer Kubernetes all the GPUs, MIG slices or time slices that it should.",
        "Read the log of the Operator's pod that is named, or else that of the node's device plugin or MIG manager.",
    ),
    "node_not_validated": warning(
        "The host was checked, but not all that a pod needs on this node.",
        "Let the GPU Operator's validator and device plugin run there, or try a GPU pod yourself.",
    ),
    "dra_not_checked": warning(
        "The node offers its GPUs through Dynamic Resource Allocation, and they could not be counted.",
        "Grant the rights in examples/rbac-dra.yml, or check them with kubectl get resourceslices.",
    ),
}
