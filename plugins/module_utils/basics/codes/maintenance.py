"""Findings about reboots and node pools."""

from __future__ import annotations

from .entry import HARDWARE, REBOOT, fatal, warning

MAINTENANCE = {
    "reboot_required": fatal(
        "The driver is installed, but cannot load until the host reboots.",
        "Reboot it yourself, then run again.",
        REBOOT,
    ),
    "reboot_refused": fatal("Rebooting this host now could stop work.", "Run again once the host is idle."),
    "trial_boot_impossible": fatal(
        "The boot loader cannot be made to start a kernel once, and the old one after that.",
        "Mend what is named, then run again; docs/boot.md says what a trial boot needs.",
    ),
    "boot_default_stuck": warning(
        "The new kernel works, but the host's own GRUB script goes on choosing another.",
        "Find the `set default` in /etc/grub.d or custom.cfg, and remove it or name the new kernel; then run again.",
    ),
    "reboot_timed_out": fatal(
        "The host did not come back from its reboot in time. It will not be rebooted again.",
        "Look at its console, then run again.",
    ),
    "host_busy": warning(
        "The host is at work, so its maintenance has to wait. The request stays queued.",
        "Let the work end, or excuse it as docs/jobs.md describes; reconcile.yml then goes on.",
    ),
    "maintenance_queued": warning(
        "The host's maintenance cannot begin yet. The request stays queued.",
        "Deal with what it waits for; reconcile.yml then goes on.",
    ),
    "request_ignored": warning(
        "A reboot was asked for, and will not be made as things stand.", "Change what is named, or clear the request."
    ),
    "request_served": warning(
        "Running a request again finishes it, and repeats no reboot.", "For another reboot, give another reason."
    ),
    "in_maintenance": warning(
        "The host is under maintenance, so nothing else was done to it.", "Let reconcile.yml finish that."
    ),
    "host_crashed_in_probe": fatal(
        "The host went down each time that its GPUs were put to work.",
        "Read the kernel log of its previous boot, and its BMC's log for power and heat; then run verify.yml.",
        HARDWARE,
    ),
    "verify_refused": fatal(
        "The host may not be taken out of service, so it was not tested.",
        "Change what is named; docs/reboots.md lists the guards.",
    ),
    "hook_failed": fatal("A file of your own tasks failed.", "Fix the cause that is quoted, then run again."),
    "driver_restored": fatal(
        "The new driver did not work, so the host has its previous one again.", "Fix the cause that is quoted."
    ),
    "uninstall_refused": fatal("The host is at work, or may be.", "Drain it, then run again."),
    "node_parked": fatal(
        "The host is not fit for work.",
        "Fix the cause, then run reconcile.yml; or reboot.yml, if the cure needs a reboot.",
    ),
    "parked_by_user": warning(
        "The host stays out of service, and rollouts pass it over.",
        "Release it with control.yml and baremetal_gpu_action=release.",
    ),
}

POOLS = {
    "pool_conflict": fatal(
        "A pool is declared in ways that disagree, or a host is in two pools.",
        "Keep one declaration; give hosts that must differ a gpu_node_pool_name of their own.",
    ),
    "host_duplicate": warning(
        "The inventory has two names for one machine, and the run used the first.", "Remove one of them from the group."
    ),
    "pool_unknown": fatal("The pool has not been created yet.", "Run site.yml."),
    "pool_field_ignored": warning("Only a cloud can serve these fields of a NodePool.", "Remove them, if you like."),
    "pool_edited": warning(
        "The NodePool in the cluster is output, so its spec is put back.", "Edit the inventory or the manifest."
    ),
    "pool_pending": warning(
        "A configuration is on offer to the pool. Rollouts ignore it until it is promoted.",
        "To take it, run rollout.yml with -e gpu_node_pool_promote=true.",
    ),
    "pool_held": warning(
        "A rollback or a bad mark outranks the pool's unchanged declaration.",
        "Declare another version; or try again with gpu_node_pool_promote=true, or control.yml's resume.",
    ),
    "rollout_stopped": warning(
        "The rollout takes no further node.", "Deal with the cause, then use control.yml to resume or abort it."
    ),
    "selector_stranded": warning(
        "These workloads select a driver that no node will have after the rollout.", "Change their selectors first."
    ),
}
