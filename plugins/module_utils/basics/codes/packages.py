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
    "repository_damaged": fatal(
        "A file from the repository does not match its index. The network is not at fault, and the file was not used.",
        "If the mirror is being synchronised, run again afterwards; otherwise have it, or its proxy, repaired.",
    ),
    "clock_wrong": fatal(
        "The host's clock is behind the date of a repository's index, signature or certificate.",
        "Set the host's clock (`timedatectl set-ntp true`), then run again; if it is right, correct the mirror's.",
    ),
    "package_damaged": fatal(
        "A package that the host had downloaded is no longer whole, so it was not used.",
        "Run rollout.yml, which fetches it again; the repository must be reachable, and still have that version.",
    ),
    "version_unknown": fatal("The repository does not offer that version.", "Choose one of the versions on offer."),
    "driver_unsupported": fatal(
        "That driver cannot run this host's GPUs.", "Choose a branch and module flavour that every GPU supports."
    ),
    "kernel_headers_missing": fatal(
        "There are no headers for the kernel that boots next, so the module cannot be built.",
        "Install its headers, or boot a kernel that the distribution still offers.",
    ),
    "package_conflict": fatal(
        "The packages cannot be installed without breaking or removing others.",
        "Resolve the conflict that is quoted, then run again.",
    ),
    "kernel_unasked": fatal(
        "A dependency would add or replace a kernel, which the host would then boot, perhaps without all its modules.",
        "Update the kernel first, or install the package that depends on it at the installed kernel's version.",
    ),
    "plan_outdated": fatal(
        "The host or its repositories have changed since the packages were staged, so nothing was installed.",
        "Run rollout.yml, which plans the change again.",
    ),
    "install_failed": fatal(
        "The package manager failed.", "Fix the cause that is quoted; /var/log/baremetal-gpu.log has the full output."
    ),
    "module_build_failed": fatal(
        "The kernel module did not build.",
        "Fix the error that is quoted, or choose a driver that supports this kernel.",
    ),
    "module_unbuildable": fatal(
        "Neither the new module nor the old one builds, so the fault is in the host's compiler or kernel headers.",
        "Fix the error that is quoted, then run site.yml, which puts the driver back; do not reboot before that.",
    ),
    "disk_full": fatal("A disk has too little space, or too few inodes.", "Free some, then run again."),
    "disk_read_only": fatal(
        "A disk takes no writes. Without them no playbook can change the host or reboot it, in any mode.",
        "Look for disk errors in the kernel log; then remount it (`mount -o remount,rw`), "
        "or drain the host and run `systemctl reboot` on it.",
    ),
    "record_damaged": warning(
        "The host's record was damaged. The next change replaces it, and keeps the old file as record.json.damaged.",
        "Run site.yml; if there was no spare copy, also repeat any reboot request or park that was pending.",
    ),
    "driver_replaced": fatal(
        "Someone has installed another driver than the pinned one.",
        "Run rollout.yml to put the pinned one back; or set nvidia_driver_version to the installed one, "
        "and run site.yml.",
    ),
    "driver_foreign": fatal(
        "The host has parts of an NVIDIA driver that do not add up to one that can be adopted.",
        "Complete or remove that driver while the host is idle, or leave the host out of the run.",
    ),
    "driver_runfile": fatal(
        "The driver came from NVIDIA's .run installer, whose files no package manager knows.",
        "Set nvidia_driver_replace_runfile to true and run rollout.yml, or leave the host out of the run.",
    ),
    "rollback_unavailable": fatal(
        "The packages that the host runs can no longer be had, so a failed change could not be undone.",
        "Offer them on a mirror, or set nvidia_driver_require_rollback to false.",
    ),
    "branch_ended": warning("NVIDIA no longer fixes this driver branch.", "Move to a supported branch."),
    "driver_untested": warning(
        "This is newer than the collection's tables, so the open module and the newest names are assumed.",
        "Try it on one host first.",
    ),
    "driver_update_available": warning(
        "The repository has a later release of the host's branch. It is never taken unasked.",
        "To take it, set nvidia_driver_version to that version, and run rollout.yml.",
    ),
    "change_staged": warning(
        "The change is prepared, and waits for the host's maintenance.",
        "Run rollout.yml to apply it; or ask for the present state again to drop it.",
    ),
    "change_deferred": warning(
        "A change was left out because it could disturb running jobs.", "Run again when the jobs have ended."
    ),
    "service_failed": warning("An NVIDIA service did not start.", "Fix the cause that is quoted, then run again."),
}
