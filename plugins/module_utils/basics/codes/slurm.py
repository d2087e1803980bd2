"""Findings about Slurm."""

from __future__ import annotations

from .entry import fatal, warning

SLURM = {
    "slurm_unreachable": fatal("The host cannot ask Slurm about its node.", "Check slurmctld, munge and slurm.conf."),
    "slurm_not_configured": warning(
        "`scontrol reboot` needs a RebootProgram, and only a health check keeps a sick node from resuming.",
        "Add the lines from docs/slurm.md to slurm.conf.",
    ),
    "slurm_reboots_from_controller": warning(
        "Slurm runs the RebootProgram on its controller, and the collection's reboots only the host that it runs on.",
        "Take reboot_from_controller out of SlurmctldParameters, or have a program of your own run the collection's "
        "on each node.",
    ),
    "slurm_resume_timeout_short": warning(
        "Slurm marks a node DOWN that takes longer to reboot, and GPU servers take ten minutes or more.",
        "Set ResumeTimeout=1800 in slurm.conf.",
    ),
}
