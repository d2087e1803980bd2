"""Findings about kernel and OS updates."""

from __future__ import annotations

from .entry import fatal, warning

UPDATES = {
    "kernel_unavailable": fatal(
        "The host cannot have this kernel with the headers and modules that its running kernel has.",
        "Name a kernel that its repositories offer, as `uname -r` would print it.",
    ),
    "kernel_held": warning(
        "The host keeps its kernel, and takes the other updates.", "Deal with the cause, then run rollout.yml again."
    ),
    "updates_incomplete": warning(
        "The host takes the other updates.",
        "Mend the repository or, if the kubelet, containerd or Slurm is in the way, set gpu_node_pool_update_also.",
    ),
    "updates_frozen": warning(
        "A rollout keeps its package versions until it has finished, whatever the mirror has by now.",
        "Let it finish, or abort it with control.yml; the next rollout takes the newest.",
    ),
    "update_unavailable": fatal(
        "The host's repositories no longer have the versions of this rollout, so it was left out.",
        "Let the rollout finish, or abort it with control.yml; the next rollout takes the newest.",
    ),
    "update_failed": fatal(
        "The host's updates could not be installed.", "Fix the cause that is quoted, then run rollout.yml again."
    ),
    "kernel_restored": fatal(
        "The new kernel failed its trial. The old one stays the default until another has passed; other updates stay.",
        "Wait for a later kernel; or fix the cause, and name this one in gpu_node_pool_kernel.",
    ),
}
