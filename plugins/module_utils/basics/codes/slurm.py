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
    "slurm_gres_mismatch": warning(
        "Slurm's GPUs for the node are not the host's, so jobs cannot get them all, or Slurm rejects the node.",
        "Put the lines that the finding gives in slurm.conf and gres.conf.",
    ),
    "slurm_node_invalid": warning(
        "Slurm gives no job to a node that reports less than slurm.conf promises.",
        "Correct what Slurm's reason names, then restart slurmd.",
    ),
    "slurm_devices_unconfined": warning(
        "Any job can use every GPU of the node, whatever Slurm gave it.",
        "Set TaskPlugin=task/cgroup,task/affinity in slurm.conf and ConstrainDevices=yes in cgroup.conf.",
    ),
    "slurm_gres_not_written": warning(
        "The node's gres.conf was left as it is.",
        "Put the node's lines from doctor.yml's slurm-gres.conf in the cluster's gres.conf; then set "
        "gpu_maintenance_slurm_write_gres to false.",
    ),
    "enroot_not_ready": warning(
        "Enroot is installed, but cannot start a user's container with GPUs.", "Add what the evidence names."
    ),
}
