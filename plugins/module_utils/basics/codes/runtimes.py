"""Findings about container runtimes other than plain containerd."""

from __future__ import annotations

from .entry import fatal, warning

RUNTIMES = {
    "runtime_config_invalid": fatal(
        "The runtime cannot start with this configuration, so it was left as it is.", "Repair the file that is named."
    ),
    "runtime_change_failed": fatal(
        "The runtime did not take the change, which was undone.", "Read its journal for the rest, then run again."
    ),
    "runtime_down": fatal("The runtime no longer starts.", "Read its journal, mend what it names, and start it."),
    "toolkit_would_stop_runtime": fatal(
        "With the toolkit on the host, the runtime's next start would fail, so the toolkit was not installed.",
        "Repair the file that is named.",
    ),
    "runtime_unavailable": warning(
        "The runtime is meant to run and does not answer, so it was neither checked nor changed.", "Read its journal."
    ),
    "runtime_lacks_gpus": warning(
        "Containers that ask this runtime for a GPU in that way cannot start.",
        "Run site.yml; where it stages a restart, run rollout.yml.",
    ),
    "drop_in_blocks_upgrade": warning(
        "k0s 1.36 does not start with a containerd drop-in that was written for an earlier release.",
        "Remove it from the drained node before that upgrade, and run site.yml afterwards. If k0s is already stuck, "
        "site.yml converts the file.",
    ),
    "oci_hook_conflicts": warning(
        "NVIDIA's old hook and CDI both put the GPUs into a container, which can then fail to start.",
        "Remove that file, and ask for GPUs with --device nvidia.com/gpu=all.",
    ),
}
