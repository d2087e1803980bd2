"""Findings about the container stack."""

from __future__ import annotations

from .entry import fatal, warning

CONTAINERS = {
    "cri_disabled": fatal(
        "containerd's CRI plugin is switched off, so Kubernetes cannot use this containerd.",
        "Set nvidia_containerd_enable_cri to true, or take the plugin out of disabled_plugins.",
    ),
    "runtime_managed_elsewhere": warning(
        "An edit here would be ignored or overwritten, so none was made.", "Add the nvidia handler with that tool."
    ),
    "containerd_config_invalid": fatal(
        "containerd, or its CRI plugin, cannot start with the present configuration.", "Repair the file that is named."
    ),
    "containerd_change_unsafe": fatal(
        "The nvidia handler cannot be added without changing other containerd settings.",
        "Resolve what is named, then run again.",
    ),
    "containerd_restart_failed": fatal(
        "containerd did not come back with the nvidia handler.", "Read `journalctl -u containerd` for the rest."
    ),
}

STACK_HEALTH = {
    "toolkit_missing": fatal(
        "Pods cannot get a GPU without the NVIDIA container runtime.", "Install the container toolkit; site.yml does."
    ),
    "toolkit_skew": fatal(
        "The toolkit's packages are at different versions, and containers can silently lose their GPUs.",
        "Install all of them at one version; site.yml does.",
    ),
    "toolkit_vulnerable": warning("This toolkit has published security flaws.", "Upgrade it to 1.19.1 or later."),
    "drop_in_unread": fatal(
        "containerd never reads the file that defines the nvidia handler.",
        "Import it from the root file, in the root's config version; site.yml does.",
    ),
    "runtime_handler_missing": fatal(
        "The running containerd has no nvidia handler, so the Operator's pods cannot start.",
        "Run site.yml while the host has no GPU job; it adds the handler and restarts containerd.",
    ),
    "cri_unavailable": fatal("containerd's CRI service does not answer.", "Read `journalctl -u containerd`."),
    "cdi_disabled": fatal(
        "containerd ignores the CDI devices that the device plugin hands out.",
        "Set enable_cdi; site.yml does once no GPU job runs.",
    ),
    "cgroup_driver_mismatch": fatal(
        "Pods on the nvidia handler use another cgroup driver than the kubelet, and will be restarted at random.",
        "Give SystemdCgroup the same value in every handler and in the kubelet.",
    ),
    "nvidia_is_default_runtime": warning(
        "Any pod whose image sets NVIDIA_VISIBLE_DEVICES sees GPUs that the scheduler did not give it.",
        "Make runc the default, or set nvidia_toolkit_trust_visible_devices to false.",
    ),
    "cdi_spec_stale": fatal(
        "A CDI spec describes another driver or boot, so containers that use it cannot start or cannot use CUDA.",
        "Regenerate it (`systemctl restart nvidia-cdi-refresh`), or remove it.",
    ),
    "cdi_spec_missing": warning(
        "Containers that ask for nvidia.com/gpu by CDI cannot start. The device plugin has a spec of its own.",
        "Run site.yml, or `systemctl restart nvidia-cdi-refresh`, and fix what it reports.",
    ),
    "cdi_spec_incomplete": warning(
        "In containers that use this CDI spec, nvidia-smi works and CUDA does not.",
        "Run site.yml; or run `nvidia-modprobe -u -c 0`, and generate the spec again.",
    ),
    "cdi_spec_duplicate": warning(
        "Two CDI specs name the same devices. /var/run/cdi beats /etc/cdi; within one folder, neither counts.",
        "Remove the one that is not regenerated at boot.",
    ),
    "cdi_spec_too_new": warning(
        "The runtime cannot read this CDI spec.",
        "Upgrade containerd, or generate the spec with --feature-flag no-additional-gids-for-device-nodes.",
    ),
    "dev_char_links_missing": warning(
        "Without these links, `systemctl daemon-reload` can strip GPUs from running containers.",
        "Run `nvidia-ctk system create-dev-char-symlinks --create-all` on the host, and fix what it reports; "
        "site.yml has it run at each boot.",
    ),
}
