"""Findings about the driver and the GPUs."""

from __future__ import annotations

from .entry import HARDWARE, REBOOT, fatal, warning

DRIVER_HEALTH = {
    "change_unfinished": fatal(
        "A change of packages failed or was cut off, and the old packages were not put back.",
        "Run site.yml while no GPU job runs, which names what still prevents that; do not reboot before it passes.",
    ),
    "nvidia_smi_missing": fatal(
        "nvidia-smi is not installed, and the GPU Operator reads that as having no driver.",
        "Install the driver with its utilities; site.yml does.",
    ),
    "gpu_claimed": fatal(
        "Another kernel driver holds the GPU, so NVIDIA's cannot have it.",
        "Block that driver in /etc/modprobe.d, rebuild the initramfs and reboot; site.yml does.",
    ),
    "module_missing": fatal(
        "That kernel has no nvidia module of the installed driver.",
        "Install that kernel's headers and run `dkms autoinstall -k KERNEL`, or install its prebuilt module; "
        "or boot a kernel that has the module.",
    ),
    "module_rejected": fatal(
        "The kernel demands signed modules, and does not trust this module's key.",
        "Enrol the key with `mokutil --import` and confirm it at the console, or use signed prebuilt modules.",
    ),
    "module_flavour_wrong": fatal(
        "This GPU cannot use the installed kind of kernel module.", "Install the other flavour of the driver."
    ),
    "initramfs_stale": fatal(
        "An old module loads from the initramfs, so rebooting alone does not help.",
        "Rebuild the initramfs (`update-initramfs -u` or `dracut -f`), then reboot.",
    ),
    "driver_not_loaded": fatal(
        "The NVIDIA kernel module is not loaded.", "Run `modprobe nvidia` on the host, and read the kernel log."
    ),
    "version_mismatch": fatal(
        "The loaded kernel module and the installed libraries are different versions, so no new GPU job can start.",
        "Drain the host and reboot it.",
        REBOOT,
    ),
    "library_missing": fatal("The driver's NVML library is absent or incomplete.", "Reinstall the driver's packages."),
    "nvidia_smi_hung": fatal(
        "nvidia-smi does not return, so the driver or a GPU is stuck.", "Drain the host and reboot it.", REBOOT
    ),
    "nvidia_smi_failed": fatal(
        "nvidia-smi fails, and the GPU Operator reads any failure as having no driver.",
        "Read the kernel log for lines that start with NVRM.",
    ),
    "nvidia_smi_garbled": fatal(
        "nvidia-smi's report is cut short or unreadable, so nothing is known about the GPUs.",
        "Run `nvidia-smi -q -x` on the host; reinstall the driver if that repeats.",
    ),
    "next_boot_unsafe": warning(
        "The driver would not work after the next boot.",
        "Before rebooting, install that kernel's headers and run `dkms autoinstall -k KERNEL`, "
        "or install its prebuilt module.",
    ),
    "next_boot_broken": fatal(
        "The host would not come back from a reboot.",
        "Repair the boot loader's default entry, or the kernel or initramfs that it names.",
    ),
    "next_boot_unknown": warning(
        "The boot check could not make sure of the next boot, and has stopped nothing.",
        "Check that part yourself before the host reboots, and have its console at hand.",
    ),
    "driver_off_pin": warning(
        "The host does not run the driver that it is meant to.",
        "Run rollout.yml; or set nvidia_driver_version to the loaded driver, and run site.yml.",
    ),
    "gpu_not_started": fatal(
        "The driver could not start this GPU.",
        "If this began with a change of driver, go back. Otherwise power-cycle the host, and replace the GPU if that "
        "does not help.",
    ),
    "driver_kernel_fault": warning(
        "NVIDIA's kernel module crashed or was stuck during this boot. That says nothing against the hardware.",
        "Reboot the host when it is idle; if that repeats, try another driver version.",
    ),
    "iommu_fault": warning(
        "The IOMMU blocked this GPU's access to memory, so copies between GPUs can silently lose data.",
        "Boot with iommu=pt, or switch the IOMMU or PCIe ACS off in the firmware.",
    ),
    "service_not_running": warning(
        "A service that should have started at boot is not running.",
        "Read `journalctl -b -u UNIT`, fix the cause and start it; site.yml starts NVIDIA's services.",
    ),
    "boot_order_cycle": warning(
        "At boot, systemd breaks this ordering cycle by not starting one of its units, which may be the kubelet.",
        "Run site.yml before the next boot; it mends this even while jobs run.",
    ),
    "persistence_mode_off": warning(
        "An idle GPU is torn down, so each job starts slowly and the GPU forgets its settings.",
        "Run `nvidia-smi -pm 1`, or restart nvidia-persistenced.",
    ),
    "peermem_not_loaded": warning(
        "GPUDirect RDMA through nvidia_peermem is not available, so jobs across hosts may be slow.",
        "Run `modprobe nvidia_peermem`; if that fails, install the InfiniBand stack and rebuild the driver's module.",
    ),
    "check_incomplete": warning("Part of the host could not be read, so a fault may be hidden.", "Fix what is quoted."),
}

# gpu_health_link_severity sets the severity of these.
DEGRADED_LINKS = {
    "nvlink_degraded": warning(
        "The GPU has lost part of its NVLink bandwidth, so jobs that span GPUs are slow or fail.",
        "Reboot the host when it is idle; if that does not help, have the board or the bridge inspected.",
        HARDWARE,
    ),
    "nvlink_errors": warning(
        "One of the GPU's NVLinks counts far more errors than the others, and may be failing.",
        "Reboot the host when it is idle; if the errors come back, have the board or the bridge inspected.",
        HARDWARE,
    ),
    "nvlink_setup_failed": warning(
        "The driver failed to discover or train NVLinks during this boot, so jobs that span GPUs may hang.",
        "Reboot the host when it is idle; if that repeats, have the board inspected.",
        HARDWARE,
    ),
    "network_port_down": warning(
        "An InfiniBand or RoCE port that should be up is not, so jobs across hosts are slow or fail.",
        "Check its cable, its switch port and the subnet manager. "
        "If it is out of use on purpose, run control.yml with baremetal_gpu_action=accept_hardware.",
        HARDWARE,
    ),
    "network_port_slow": warning(
        "An InfiniBand or RoCE port runs below its rate, and holds back every job that crosses it.",
        "Reseat or replace its cable. If that rate is meant, run control.yml with "
        "baremetal_gpu_action=accept_hardware.",
        HARDWARE,
    ),
    "network_port_unstable": warning(
        "An InfiniBand or RoCE port keeps losing its link, or damages packets.",
        "Clean or replace its cable; then run control.yml with baremetal_gpu_action=accept_hardware to count afresh.",
        HARDWARE,
    ),
}

HARDWARE_HEALTH = {
    "gpu_missing": fatal(
        "A GPU has dropped out.",
        "Drain the host and power-cycle it; if that repeats, replace the GPU. "
        "If it was removed on purpose, run control.yml with baremetal_gpu_action=accept_hardware.",
        HARDWARE,
    ),
    "inforom_corrupt": fatal(
        'The driver is installed and loaded, but the GPU Operator reads this exit as "no driver" and waits forever.',
        "Replace this GPU; reinstalling will not help.",
        HARDWARE,
    ),
    "power_cable_loose": fatal("A GPU lacks external power.", "Power the host off and reseat the cables.", HARDWARE),
    "memory_repair_failed": fatal(
        "The GPU can no longer repair its memory.", "Run NVIDIA's field diagnostics and return the GPU.", HARDWARE
    ),
    "ecc_uncorrectable": fatal(
        "The GPU's memory has lost data since the driver loaded.",
        "Drain the host and reboot it; if that repeats, replace the GPU.",
        HARDWARE,
    ),
    "xid": fatal("The driver logged a GPU fault during this boot.", "Drain the host and reboot it.", HARDWARE),
    "pcie_error": fatal(
        "The kernel could not recover from an error on this GPU's PCIe link.",
        "Drain the host and power-cycle it; if that repeats, reseat the card and its riser.",
        HARDWARE,
    ),
    "sxid": fatal("An NVSwitch logged a fault during this boot.", "Drain the host and reboot it.", HARDWARE),
    "memory_repair_pending": fatal(
        "Bad GPU memory is marked for repair, which takes a reset.", "Drain the host and reboot it.", REBOOT
    ),
    "gpu_reset_required": fatal(
        "The driver asks for the GPU to be recovered.", "Drain the host and reboot it.", REBOOT
    ),
    "fabric_not_ready": fatal(
        "The NVLink fabric is not usable, so CUDA fails with error 802 although nvidia-smi looks well.",
        "Install and start the Fabric Manager that matches the driver; its log is /var/log/fabricmanager.log.",
    ),
    "fabric_manager_unneeded": warning(
        "Fabric Manager fails because this host has no NVSwitch, which harms no GPU.",
        "Run `systemctl disable nvidia-fabricmanager`.",
    ),
    "hardware_slowdown": warning(
        "The GPU has cut its clocks to protect itself.", "Check the host's cooling and power supplies.", HARDWARE
    ),
    "ecc_correctable_storm": warning(
        "The GPU's memory is failing. No data has been lost, but the corrections slow it down.",
        "Run NVIDIA's field diagnostics when the host is idle.",
        HARDWARE,
    ),
    "pcie_link_narrowed": warning(
        "The GPU has fewer PCIe lanes than it can use.", "Unless its slot is that narrow, reseat the card.", HARDWARE
    ),
    **DEGRADED_LINKS,
    "peer_traffic_hindered": warning(
        "A PCIe setting slows or breaks direct copies between GPUs, or between a GPU and a network adapter.",
        "Switch ACS off in the firmware, or run `setpci -s PORT ECAP_ACS+0x6.w=0000` for each port at every boot.",
    ),
    "gpu_unreadable": warning(
        "Some of the GPU's readings fail.", "Watch the kernel log; reboot the host when it is idle.", HARDWARE
    ),
    "mig_change_pending": warning(
        "A change of MIG mode waits for a reset.", "Reboot the host when it is idle.", REBOOT
    ),
    "mig_without_instances": warning(
        "MIG is on, but the GPU has no instance to run work in. Instances do not survive a reboot.",
        "Create them again, or turn MIG off.",
    ),
    "xid_application": warning(
        "A program faulted on the GPU. That says nothing against the hardware.", "Tell the program's owner."
    ),
}
