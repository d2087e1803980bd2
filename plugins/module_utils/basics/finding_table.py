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
        "No repository has headers for the running kernel, so the module cannot be built.",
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
    "driver_foreign": _fatal(
        "The host has an NVIDIA driver that this collection did not install.",
        "Leave the host out of the run, or remove that driver while the host is idle.",
    ),
    "change_staged": _warning(
        "The packages are downloaded and recorded. What is installed and running has not changed.",
        "Apply the change in a maintenance window, or ask for the installed version again to drop it.",
    ),
    "change_deferred": _warning(
        "A change was left out because it could disturb running jobs.", "Run again when the jobs have ended."
    ),
    "service_failed": _warning("An NVIDIA service did not start.", "Fix the cause that is quoted, then run again."),
}

CONTAINERS = {
    "cri_disabled": _fatal(
        "containerd's CRI plugin is switched off, so Kubernetes cannot use this containerd.",
        "Take the CRI plugin out of disabled_plugins.",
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
    "node_parked": _fatal(
        "The host rebooted, but is not fit for work and stays out of service.", "Fix the cause, then run again."
    ),
}

CLUSTER = {
    "cluster_unreachable": _fatal(
        "The Kubernetes API cannot be used.", "Check baremetal_gpu_kubeconfig, its context and its credentials."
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
        "The cluster has a GPU Operator that this collection did not install.",
        "Set gpu_operator_enabled to false to leave it alone.",
    ),
    "helm_failed": _fatal("Helm could not install the GPU Operator.", "Fix the cause that is quoted, then run again."),
    "gpus_not_allocatable": _fatal(
        "The node does not offer its GPUs to Kubernetes.", "Read the log of the Operator's pod that is named."
    ),
}

HEALTH = {
    "nvidia_smi_missing": _fatal(
        "nvidia-smi is not installed, and the GPU Operator reads that as having no driver.",
        "Install the driver's utilities; site.yml does.",
    ),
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
    "inforom_corrupt": _fatal(
        'The driver is installed and loaded, but the GPU Operator reads this exit as "no driver" and waits forever.',
        "Replace this GPU; reinstalling will not help.",
        HARDWARE,
    ),
    "version_mismatch": _fatal(
        "The loaded kernel module and the installed libraries are different versions, so no new GPU job can start.",
        "Drain the host and reboot it.",
        REBOOT,
    ),
    "driver_not_loaded": _fatal(
        "The NVIDIA kernel module is not loaded.", "Run `modprobe nvidia` on the host, and read the kernel log."
    ),
    "gpu_missing": _fatal(
        "A GPU has dropped out.", "Drain the host and power-cycle it; if that repeats, replace the GPU.", HARDWARE
    ),
}

SECTIONS = {
    "The request and the host": REQUEST,
    "Packages": PACKAGES,
    "Containers": CONTAINERS,
    "Reboots": MAINTENANCE,
    "Cluster": CLUSTER,
    "Health": HEALTH,
}
TABLE = {code: entry for section in SECTIONS.values() for code, entry in section.items()}
