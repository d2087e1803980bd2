"""Every finding code. Codes are public: add to this table, never rename. docs/findings.md is generated from it."""

from __future__ import annotations

from typing import NamedTuple

FATAL, WARNING = "fatal", "warning"
HARDWARE, REBOOT, CONFIGURATION = "hardware", "reboot", "configuration"


class Entry(NamedTuple):
    severity: str
    kind: str
    meaning: str
    remedy: str


def _fatal(meaning: str, remedy: str, kind: str = CONFIGURATION) -> Entry:
    return Entry(FATAL, kind, meaning, remedy)


def _warning(meaning: str, remedy: str, kind: str = CONFIGURATION) -> Entry:
    return Entry(WARNING, kind, meaning, remedy)


REQUEST = {
    "invalid_setting": _fatal("A variable or option has a value that cannot be used.", "Correct the value."),
    "no_hosts": _fatal(
        "The run has no host to work on.", "Add hosts to the group gpu_nodes, or name others with -e gpu_hosts=PATTERN."
    ),
    "controller_incomplete": _fatal(
        "The controller lacks a program or library that this run needs.",
        "Install the collection's requirements.txt with pip, and Helm 3.13 or later, where Ansible runs.",
    ),
    "host_unreachable": _fatal("The host did not answer.", "Check its power, network and SSH access."),
    "connection_failed": _fatal(
        "Ansible reached the host, but got no result from it.", "Check sudo, and that it has Python 3.9 or later."
    ),
    "not_root": _fatal("This needs root on the host.", "Run with become, or connect as root."),
    "system_unsupported": _fatal(
        "No package source is known for this operating system.", "Use a system from the support table."
    ),
    "no_gpu": _fatal(
        "The host has no NVIDIA GPU on its PCI bus.",
        "Take the host out of the group; if it should have a GPU, check the card's seating and power.",
    ),
    "record_unreadable": _fatal(
        "The host's record is damaged, or was written by a newer release of this collection.",
        "Upgrade the collection, or restore the file from a backup.",
    ),
    "variable_misspelt": _warning("No role of this collection reads that variable.", "Correct its name."),
    "variable_ignored": _warning(
        "That variable belongs to NVIDIA's own driver role, and has no effect here.", "Use its equivalent."
    ),
    "host_locked": _fatal("Another run is changing this host.", "Let it finish, then run again."),
    "internal_error": _fatal("The collection met a case that it does not handle.", "Please report it, with this text."),
    "command_failed": _fatal("A command or file operation failed.", "Fix the cause that is quoted, then run again."),
}

PACKAGES = {
    "repository_unreachable": _fatal(
        "The host cannot read a package repository.",
        "Check the host's network and proxy, or point the repository variable at a mirror.",
    ),
    "repository_untrusted": _fatal(
        "The repository's signing key is not the expected one.",
        "Confirm the key with the repository's owner, then set the key URL and fingerprint variables.",
    ),
    "version_unknown": _fatal("The repository does not offer that version.", "Choose one of the versions on offer."),
    "driver_unsupported": _fatal(
        "That driver cannot run this host's GPUs.", "Choose a branch and module flavour that every GPU supports."
    ),
    "kernel_headers_missing": _fatal(
        "No repository has headers for the kernel that boots next, so the module cannot be built.",
        "Boot a kernel that the distribution still offers, or install its headers yourself.",
    ),
    "package_conflict": _fatal(
        "The packages cannot be installed without breaking or removing others.",
        "Resolve the conflict that is quoted, then run again.",
    ),
    "install_failed": _fatal(
        "The package manager failed.", "Fix the cause that is quoted; /var/log/baremetal-gpu.log has the full output."
    ),
    "module_build_failed": _fatal(
        "The kernel module did not build.",
        "Fix the error that is quoted, or choose a driver that supports this kernel.",
    ),
    "disk_full": _fatal("There is too little disk space for the change.", "Free some, then run again."),
    "driver_foreign": _fatal(
        "The host has parts of an NVIDIA driver that do not add up to one that can be adopted.",
        "Complete or remove that driver while the host is idle, or leave the host out of the run.",
    ),
    "driver_runfile": _fatal(
        "The driver came from NVIDIA's .run installer, whose files no package manager knows.",
        "Set nvidia_driver_replace_runfile to true and run rollout.yml, or leave the host out of the run.",
    ),
    "rollback_unavailable": _fatal(
        "The running driver's packages can no longer be had, so a failed change could not be undone.",
        "Offer them on a mirror, or set nvidia_driver_require_rollback to false.",
    ),
    "branch_ended": _warning("NVIDIA no longer fixes this driver branch.", "Move to a supported branch."),
    "driver_untested": _warning(
        "This is newer than the collection's tables, so the open module and the newest names are assumed.",
        "Try it on one host first.",
    ),
    "driver_update_available": _warning(
        "The repository has a later release of the host's branch. It is never taken unasked.",
        "To take it, run rollout.yml with -e gpu_node_pool_promote=true, or ask for that version.",
    ),
    "change_staged": _warning(
        "The change is ready for a maintenance window. What is installed and running has not changed.",
        "Run rollout.yml to apply it; or ask for the present state again to drop it.",
    ),
    "change_deferred": _warning(
        "A change was left out because it could disturb running jobs.", "Run again when the jobs have ended."
    ),
    "service_failed": _warning("An NVIDIA service did not start.", "Fix the cause that is quoted, then run again."),
}

CONTAINERS = {
    "cri_disabled": _fatal(
        "containerd's CRI plugin is switched off, so Kubernetes cannot use this containerd.",
        "Set nvidia_containerd_enable_cri to true, or take the plugin out of disabled_plugins.",
    ),
    "runtime_managed_elsewhere": _warning(
        "An edit here would be ignored or overwritten, so none was made.", "Add the nvidia handler with that tool."
    ),
    "containerd_config_invalid": _fatal(
        "containerd cannot read its present configuration.", "Repair the file that is named."
    ),
    "containerd_change_unsafe": _fatal(
        "The nvidia handler cannot be added without changing other containerd settings.",
        "Resolve what is named, then run again.",
    ),
    "containerd_restart_failed": _fatal(
        "containerd did not come back with the nvidia handler.", "Read `journalctl -u containerd` for the rest."
    ),
}

MAINTENANCE = {
    "reboot_required": _fatal(
        "The driver is installed, but cannot load until the host reboots.",
        "Run again once the host is idle, or reboot it yourself.",
        REBOOT,
    ),
    "reboot_refused": _fatal("Rebooting this host now could stop work.", "Run again once the host is idle."),
    "reboot_timed_out": _fatal(
        "The host did not come back from its reboot in time. It will not be rebooted again.",
        "Look at its console, then run again.",
    ),
    "host_busy": _warning(
        "The host is at work, so its reboot has to wait. The request stands.",
        "Let reconcile.yml serve it, or run again with a longer gpu_maintenance_wait.",
    ),
    "maintenance_queued": _warning(
        "The host's turn has not come. The request stands.",
        "Let reconcile.yml serve it; if other nodes are out of service, bring them back first.",
    ),
    "request_ignored": _warning(
        "A reboot was asked for, and will not be made as things stand.", "Change what is named, or clear the request."
    ),
    "request_served": _warning(
        "Running a request again finishes it, and repeats no reboot.", "For another reboot, give another reason."
    ),
    "in_maintenance": _warning(
        "The host is in a maintenance window, so nothing else was done to it.", "Let reconcile.yml finish that."
    ),
    "hook_failed": _fatal("A file of your own tasks failed.", "Fix the cause that is quoted, then run again."),
    "driver_restored": _fatal(
        "The new driver did not work, so the host has its previous one again.", "Fix the cause that is quoted."
    ),
    "uninstall_refused": _fatal("The host is at work, or may be.", "Drain it, then run again."),
    "node_parked": _fatal(
        "The host is not fit for work, and stays out of service.",
        "Fix the cause, then run reconcile.yml; or reboot.yml, if the cure needs a reboot.",
    ),
    "parked_by_user": _warning(
        "The host stays out of service, and rollouts pass it over.",
        "Release it with control.yml and baremetal_gpu_action=release.",
    ),
}

SLURM = {
    "slurm_unreachable": _fatal("The host cannot ask Slurm about its node.", "Check slurmctld, munge and slurm.conf."),
    "slurm_not_configured": _warning(
        "`scontrol reboot` needs a RebootProgram, and only a health check keeps a sick node from resuming.",
        "Add the lines from docs/reboots.md to slurm.conf.",
    ),
    "slurm_resume_timeout_short": _warning(
        "Slurm marks a node DOWN that takes longer to reboot, and GPU servers take ten minutes or more.",
        "Set ResumeTimeout=1800 in slurm.conf.",
    ),
}

POOLS = {
    "pool_conflict": _fatal(
        "A pool is declared in ways that disagree, or a host is in two pools.",
        "Keep one declaration; give hosts that must differ a gpu_node_pool_name of their own.",
    ),
    "pool_unknown": _fatal("The pool has not been created yet.", "Run site.yml."),
    "pool_field_ignored": _warning("Only a cloud can serve these fields of a NodePool.", "Remove them, if you like."),
    "pool_edited": _warning(
        "The NodePool in the cluster is output, so its spec is put back.", "Edit the inventory or the manifest."
    ),
    "pool_pending": _warning(
        "A configuration is on offer to the pool. Rollouts ignore it until it is promoted.",
        "To take it, run rollout.yml with -e gpu_node_pool_promote=true.",
    ),
    "pool_held": _warning(
        "A rollback or a bad mark outranks the pool's unchanged declaration.",
        "Declare another version; or try again with gpu_node_pool_promote=true, or control.yml's resume.",
    ),
    "rollout_stopped": _warning(
        "The rollout takes no further node.", "Deal with the cause, then use control.yml to resume or abort it."
    ),
    "selector_stranded": _warning(
        "These workloads select a driver that no node will have after the rollout.", "Change their selectors first."
    ),
}

CLUSTER = {
    "cluster_unreachable": _fatal(
        "The Kubernetes API cannot be used.", "Check baremetal_gpu_kubeconfig, its context and its credentials."
    ),
    "cluster_refused": _fatal(
        "The Kubernetes API refuses the request.", "Grant the rights in examples/rbac.yml; site.yml also needs Helm's."
    ),
    "node_not_found": _fatal(
        "The host runs a kubelet, but no Node in this cluster has its system UUID and boot ID.",
        "Check that the kubeconfig names this host's cluster, and that its kubelet has registered.",
    ),
    "node_not_joined": _warning("The host is not in the cluster yet.", "Join it, then run again."),
    "chart_unavailable": _fatal(
        "Helm cannot get the GPU Operator's chart.", "Check gpu_operator_version and gpu_operator_repository."
    ),
    "operator_foreign": _fatal(
        "It is not clear which Helm release is the GPU Operator.",
        "Remove the other release or choose another name; or set gpu_operator_enabled to false.",
    ),
    "operator_manages_driver": _fatal(
        "The cluster's GPU Operator runs its own driver or toolkit there, which would clash with the host's.",
        "Move the nodes over one by one, as docs/kubernetes.md describes.",
    ),
    "operator_unsupported": _warning(
        "This is outside NVIDIA's support matrix, though it may well work.", "Check before you rely on their support."
    ),
    "helm_failed": _fatal("Helm could not install the GPU Operator.", "Fix the cause that is quoted, then run again."),
    "operator_will_stall": _warning(
        "The GPU Operator will stall on this node, so Kubernetes will not offer any of its GPUs.",
        "Replace the GPU, or use the host outside Kubernetes.",
    ),
    "validator_stuck": _fatal(
        "The Operator's validator does not get past a stage, and the other operands wait for it.",
        "Delete the validator's pod, or run site.yml; it never looks at the host again by itself.",
    ),
    "gpus_not_allocatable": _fatal(
        "The node does not offer its GPUs to Kubernetes.", "Read the log of the Operator's pod that is named."
    ),
}

DRIVER_HEALTH = {
    "nvidia_smi_missing": _fatal(
        "nvidia-smi is not installed, and the GPU Operator reads that as having no driver.",
        "Install the driver with its utilities; site.yml does.",
    ),
    "gpu_claimed": _fatal(
        "Another kernel driver holds the GPU, so NVIDIA's cannot have it.",
        "Block that driver in /etc/modprobe.d, rebuild the initramfs and reboot; site.yml does.",
    ),
    "module_missing": _fatal(
        "That kernel has no nvidia module of the installed driver.",
        "Install the kernel's headers and run `dkms autoinstall`, or boot a kernel that has the module.",
    ),
    "module_rejected": _fatal(
        "Secure Boot does not trust the key that signed the module.",
        "Enrol the key with `mokutil --import` and confirm it at the console, or use signed prebuilt modules.",
    ),
    "module_flavour_wrong": _fatal(
        "This GPU cannot use the installed kind of kernel module.", "Install the other flavour of the driver."
    ),
    "initramfs_stale": _fatal(
        "An old module loads from the initramfs, so rebooting alone does not help.",
        "Rebuild the initramfs (`update-initramfs -u` or `dracut -f`), then reboot.",
    ),
    "driver_not_loaded": _fatal(
        "The NVIDIA kernel module is not loaded.", "Run `modprobe nvidia` on the host, and read the kernel log."
    ),
    "version_mismatch": _fatal(
        "The loaded kernel module and the installed libraries are different versions, so no new GPU job can start.",
        "Drain the host and reboot it.",
        REBOOT,
    ),
    "library_missing": _fatal("The driver's NVML library is absent or incomplete.", "Reinstall the driver's packages."),
    "nvidia_smi_hung": _fatal(
        "nvidia-smi does not return, so the driver or a GPU is stuck.", "Drain the host and reboot it.", REBOOT
    ),
    "nvidia_smi_failed": _fatal(
        "nvidia-smi fails, and the GPU Operator reads any failure as having no driver.",
        "Read the kernel log for lines that start with NVRM.",
    ),
    "nvidia_smi_garbled": _fatal(
        "nvidia-smi's report is cut short or unreadable, so nothing is known about the GPUs.",
        "Run `nvidia-smi -q -x` on the host; reinstall the driver if that repeats.",
    ),
    "next_boot_unsafe": _warning(
        "The driver would not work after the next boot.",
        "Before rebooting, install that kernel's headers and run `dkms autoinstall -k KERNEL`.",
    ),
    "driver_off_pin": _warning("The host does not run the driver that it is meant to.", "Run rollout.yml."),
    "check_incomplete": _warning(
        "Part of the host could not be read, so a fault may be hidden.", "Fix what is quoted."
    ),
}

HARDWARE_HEALTH = {
    "gpu_missing": _fatal(
        "A GPU has dropped out.", "Drain the host and power-cycle it; if that repeats, replace the GPU.", HARDWARE
    ),
    "inforom_corrupt": _fatal(
        'The driver is installed and loaded, but the GPU Operator reads this exit as "no driver" and waits forever.',
        "Replace this GPU; reinstalling will not help.",
        HARDWARE,
    ),
    "power_cable_loose": _fatal("A GPU lacks external power.", "Power the host off and reseat the cables.", HARDWARE),
    "memory_repair_failed": _fatal(
        "The GPU can no longer repair its memory.", "Run NVIDIA's field diagnostics and return the GPU.", HARDWARE
    ),
    "ecc_uncorrectable": _fatal(
        "The GPU's memory has lost data since the driver loaded.",
        "Drain the host and reboot it; if that repeats, replace the GPU.",
        HARDWARE,
    ),
    "xid": _fatal("The driver logged a GPU fault during this boot.", "Drain the host and reboot it.", HARDWARE),
    "sxid": _fatal("An NVSwitch logged a fault during this boot.", "Drain the host and reboot it.", HARDWARE),
    "memory_repair_pending": _fatal(
        "Bad GPU memory is marked for repair, which takes a reset.", "Drain the host and reboot it.", REBOOT
    ),
    "gpu_reset_required": _fatal(
        "The driver asks for the GPU to be recovered.", "Drain the host and reboot it.", REBOOT
    ),
    "fabric_not_ready": _fatal(
        "The NVLink fabric is not usable, so CUDA fails with error 802 although nvidia-smi looks well.",
        "Install and start the Fabric Manager that matches the driver; its log is /var/log/fabricmanager.log.",
    ),
    "fabric_manager_unneeded": _warning(
        "Fabric Manager fails because this host has no NVSwitch, which harms no GPU.",
        "Run `systemctl disable nvidia-fabricmanager`.",
    ),
    "hardware_slowdown": _warning(
        "The GPU has cut its clocks to protect itself.", "Check the host's cooling and power supplies.", HARDWARE
    ),
    "pcie_link_narrowed": _warning(
        "The GPU has fewer PCIe lanes than it can use.", "Unless its slot is that narrow, reseat the card.", HARDWARE
    ),
    "gpu_unreadable": _warning(
        "Some of the GPU's readings fail.", "Watch the kernel log; reboot the host when it is idle.", HARDWARE
    ),
    "mig_change_pending": _warning(
        "A change of MIG mode waits for a reset.", "Reboot the host when it is idle.", REBOOT
    ),
    "mig_without_instances": _warning(
        "MIG is on, but the GPU has no instance to run work in. Instances do not survive a reboot.",
        "Create them again, or turn MIG off.",
    ),
    "xid_application": _warning(
        "A program faulted on the GPU. That says nothing against the hardware.", "Tell the program's owner."
    ),
}

STACK_HEALTH = {
    "toolkit_missing": _fatal(
        "Pods cannot get a GPU without the NVIDIA container runtime.", "Install the container toolkit; site.yml does."
    ),
    "toolkit_skew": _fatal(
        "The toolkit's packages are at different versions, and containers can silently lose their GPUs.",
        "Install all of them at one version; site.yml does.",
    ),
    "toolkit_vulnerable": _warning("This toolkit has published security flaws.", "Upgrade it to 1.19.1 or later."),
    "drop_in_unread": _fatal(
        "containerd never reads the file that defines the nvidia handler.",
        "Import it from the root file, in the root's config version; site.yml does.",
    ),
    "runtime_handler_missing": _fatal(
        "The running containerd has no nvidia handler, so the Operator's pods cannot start.",
        "Add the handler and restart containerd; site.yml does.",
    ),
    "cri_unavailable": _fatal("containerd's CRI service does not answer.", "Read `journalctl -u containerd`."),
    "cdi_disabled": _fatal(
        "containerd ignores the CDI devices that the device plugin hands out.", "Set enable_cdi; site.yml does."
    ),
    "cgroup_driver_mismatch": _fatal(
        "Pods on the nvidia handler use another cgroup driver than the kubelet, and will be restarted at random.",
        "Give SystemdCgroup the same value in every handler and in the kubelet.",
    ),
    "nvidia_is_default_runtime": _warning(
        "Any pod whose image sets NVIDIA_VISIBLE_DEVICES sees GPUs that the scheduler did not give it.",
        "Make runc the default, or set nvidia_toolkit_trust_visible_devices to false.",
    ),
    "cdi_spec_stale": _fatal(
        "A CDI spec describes another driver or boot, so containers that use it cannot start or cannot use CUDA.",
        "Regenerate it (`systemctl restart nvidia-cdi-refresh`), or remove it.",
    ),
    "cdi_spec_duplicate": _warning(
        "Two CDI specs name the same devices. /var/run/cdi beats /etc/cdi; within one folder, neither counts.",
        "Remove the one that is not regenerated at boot.",
    ),
    "cdi_spec_too_new": _warning(
        "containerd cannot read this CDI spec.",
        "Upgrade containerd, or generate the spec with --feature-flag no-additional-gids-for-device-nodes.",
    ),
    "dev_char_links_missing": _warning(
        "Without these links, `systemctl daemon-reload` can strip GPUs from running containers.",
        "Run `nvidia-ctk system create-dev-char-symlinks --create-all` at each boot; site.yml arranges that.",
    ),
}

SECTIONS = {
    "The request and the host": REQUEST,
    "Packages": PACKAGES,
    "Driver health": DRIVER_HEALTH,
    "GPU health": HARDWARE_HEALTH,
    "Changing containerd": CONTAINERS,
    "Container stack health": STACK_HEALTH,
    "Reboots": MAINTENANCE,
    "Slurm": SLURM,
    "Node pools": POOLS,
    "Cluster": CLUSTER,
}
TABLE = {code: entry for section in SECTIONS.values() for code, entry in section.items()}
