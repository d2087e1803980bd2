"""Findings about quarantine and repair."""

from __future__ import annotations

from .entry import HARDWARE, fatal, warning

REPAIR = {
    "node_quarantined": fatal(
        "The node is in quarantine until a check has shown that it is sound.",
        "Fix the cause, then run reconcile.yml.",
    ),
    "gpu_needs_replacement": fatal(
        "No further repair is tried, and the node stays parked even if it seems well after a reboot.",
        "Run support_bundle.yml on the host, and send the archive to the vendor; "
        "reconcile.yml returns the node with a new card; after any other cure, run control.yml with "
        "baremetal_gpu_action=release.",
        HARDWARE,
    ),
    "repair_halted": fatal(
        "So many nodes seldom fail by themselves, so no further node of the pool is quarantined or repaired.",
        "Look for a shared cause or a wrong check with doctor.yml; then fix or waive it, raise "
        "gpu_maintenance_repair_max_sick, or repair one node with control.yml and baremetal_gpu_action=repair.",
    ),
    "node_repaired": warning("The node was in quarantine, and is back in service.", "Nothing, unless it recurs."),
    "nothing_to_repair": warning(
        "The host was left as it is, since it has no fault that a repair is for.",
        "To test its GPUs, run verify.yml.",
    ),
}
