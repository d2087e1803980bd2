"""Findings about a host's power and its BMC."""

from __future__ import annotations

from .entry import fatal, warning

POWER = {
    "bmc_unreachable": fatal(
        "The controller cannot use the host's BMC.",
        "Check gpu_maintenance_bmc_address, and the route from the controller to it.",
    ),
    "bmc_untrusted": fatal(
        "The BMC's certificate cannot be verified, so no password was sent.",
        "Name its issuer's certificate in gpu_maintenance_bmc_ca_file, or set gpu_maintenance_bmc_validate_certs to "
        "false.",
    ),
    "bmc_login_refused": fatal(
        "The BMC refuses the account. A wrong password is tried once in a run, so that the account is not locked.",
        "Correct gpu_maintenance_bmc_username and gpu_maintenance_bmc_password, and let the account control the power.",
    ),
    "bmc_mismatch": fatal(
        "The BMC cannot be shown to be this host's, so nothing is done through it.",
        "Correct the host's gpu_maintenance_bmc_address. If it is right, use gpu_maintenance_power_cycle_tasks.",
    ),
    "bmc_updating": fatal(
        "The BMC reports a firmware update, and a loss of power could damage what is being written.",
        "Let the update end, then run reconcile.yml.",
    ),
    "power_cycle_unavailable": fatal(
        "The collection has no safe way to cycle this host's power.",
        "Cycle it by hand, or set gpu_maintenance_power_cycle_tasks.",
    ),
    "power_cycle_failed": fatal(
        "The host's power did not do what was asked.", "Look at the host's console and its BMC's log."
    ),
    "host_left_off": fatal(
        "A power cycle has begun and could not be finished, so the host may be off.",
        "Mend the cause and run reconcile.yml, which powers the host on. Or power it on by hand.",
    ),
    "silent_host_cycled": warning(
        "The host did not come back from its reboot in time, so it gets one power cycle through its BMC.",
        "If that repeats, look at the host's console while it reboots.",
    ),
    "power_forced": warning(
        "The host was reset or powered off without a clean shutdown.",
        "Read the kernel log of its previous boot, and its BMC's log.",
    ),
    "host_powered_on": warning(
        "The host was off in the middle of a maintenance, and has been powered on through its BMC.",
        "Nothing is needed, unless it happens again.",
    ),
}
