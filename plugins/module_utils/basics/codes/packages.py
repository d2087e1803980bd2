"""Findings about packages and repositories."""

from __future__ import annotations

from .entry import fatal, warning

PACKAGES = {
    "repository_unreachable": fatal(
        "The host cannot read a package repository.",
        "Check the host's network and proxy, or point the repository variable at a mirror.",
    ),
    "repository_untrusted": fatal(
        "The repository's signing key is not the expected one.",
        "Confirm the key with the repository's owner, then set the key URL and fingerprint variables.",
    ),
    "version_unknown": fatal("The repository does not offer that version.", "Choose one of the versions on offer."),
    "driver_unsupported": fatal(
        "That driver cannot run this host's GPUs.", "Choose a branch and module flavour that every GPU supports."
    ),
    "kernel_headers_missing": fatal(
        "No repository has headers for the kernel that boots next, so the module cannot be built.",
        "Boot a kernel that the distribution still offers, or install its headers yourself.",
    ),
    "package_conflict": fatal(
        "The packages cannot be installed without breaking or removing others.",
        "Resolve the conflict that is quoted, then run again.",
    ),
    "install_failed": fatal(
        "The package manager failed.", "Fix the cause that is quoted; /var/log/baremetal-gpu.log has the full output."
    ),
    "module_build_failed": fatal(
        "The kernel module did not build.",
        "Fix the error that is quoted, or choose a driver that supports this kernel.",
    ),
    "disk_full": fatal("There is too little disk space for the change.", "Free some, then run again."),
    "driver_foreign": fatal(
        "The host has parts of an NVIDIA driver that do not add up to one that can be adopted.",
        "Complete or remove that driver while the host is idle, or leave the host out of the run.",
    ),
    "driver_runfile": fatal(
        "The driver came from NVIDIA's .run installer, whose files no package manager knows.",
        "Set nvidia_driver_replace_runfile to true and run rollout.yml, or leave the host out of the run.",
    ),
    "rollback_unavailable": fatal(
        "The running driver's packages can no longer be had, so a failed change could not be undone.",
        "Offer them on a mirror, or set nvidia_driver_require_rollback to false.",
    ),
    "branch_ended": warning("NVIDIA no longer fixes this driver branch.", "Move to a supported branch."),
    "driver_untested": warning(
        "This is newer than the collection's tables, so the open module and the newest names are assumed.",
        "Try it on one host first.",
    ),
    "driver_update_available": warning(
        "The repository has a later release of the host's branch. It is never taken unasked.",
        "To take it, run rollout.yml with -e gpu_node_pool_promote=true, or ask for that version.",
    ),
    "change_staged": warning(
        "The change is ready for a maintenance window. What is installed and running has not changed.",
        "Run rollout.yml to apply it; or ask for the present state again to drop it.",
    ),
    "change_deferred": warning(
        "A change was left out because it could disturb running jobs.", "Run again when the jobs have ended."
    ),
    "service_failed": warning("An NVIDIA service did not start.", "Fix the cause that is quoted, then run again."),
}
