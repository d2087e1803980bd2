"""Putting the root cause first, with what follows from it folded underneath. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..basics.finding_table import TABLE
from ..basics.findings import Finding

NO_DRIVER = {"driver_not_loaded", "nvidia_smi_failed", "cdi_spec_stale", "fabric_not_ready", "dev_char_links_missing"}
UNUSABLE_GPU = NO_DRIVER | {"gpu_missing", "gpu_not_started"}
NVLINK = {"nvlink_degraded", "nvlink_errors", "nvlink_setup_failed"}
HALF_INSTALLED = {
    "nvidia_smi_missing",
    "module_missing",
    "library_missing",
    "version_mismatch",
    "next_boot_unsafe",
    "toolkit_skew",
}
# Cause: what it explains. A cause on one GPU explains only what is on that GPU, or on the whole host.
EXPLAINS = {
    "change_unfinished": NO_DRIVER | HALF_INSTALLED,
    "nvidia_smi_missing": NO_DRIVER | {"module_missing", "gpu_claimed"},
    "module_missing": NO_DRIVER | {"gpu_claimed"},
    "module_rejected": NO_DRIVER,
    "gpu_claimed": UNUSABLE_GPU,
    "module_flavour_wrong": UNUSABLE_GPU,
    "driver_unsupported": UNUSABLE_GPU,
    "gpu_not_started": NO_DRIVER,
    "power_cable_loose": NO_DRIVER,
    "driver_not_loaded": NO_DRIVER,
    "library_missing": {"cdi_spec_stale"},
    "initramfs_stale": {"version_mismatch", "cdi_spec_stale", "driver_off_pin", "fabric_not_ready"},
    "version_mismatch": {"cdi_spec_stale", "driver_off_pin", "fabric_not_ready", "dev_char_links_missing"},
    "gpu_missing": {"xid", "nvidia_smi_failed", "gpu_reset_required", "gpu_missing", "pcie_error", *NVLINK},
    "ecc_uncorrectable": {"gpu_reset_required"},
    "xid": {"gpu_reset_required", "nvlink_errors"},
    "pcie_error": {"gpu_reset_required"},
    "fabric_not_ready": {"fabric_not_ready", "gpu_unreadable", *NVLINK},
    "nvlink_degraded": {"nvlink_errors"},
    "mig_without_instances": {"cdi_spec_missing"},
    "containerd_config_invalid": {"cri_unavailable", "runtime_handler_missing"},
    "cri_disabled": {"cri_unavailable", "runtime_handler_missing"},
    "drop_in_unread": {"runtime_handler_missing"},
    "toolkit_skew": {"toolkit_vulnerable"},
}
# One fault of the whole host can show on each of its GPUs.
SAME_ON_EVERY_GPU = {"gpu_claimed", "module_flavour_wrong", "driver_unsupported"}
ONE_PER_GPU = {"version_mismatch", "gpu_reset_required"}
RANK = {code: rank for rank, code in enumerate(dict.fromkeys([*EXPLAINS, *TABLE]))}


def arrange(findings: Iterable[Finding]) -> list[Finding]:
    roots: list[Finding] = []
    ordered = sorted(
        dict.fromkeys(findings), key=lambda each: (not each.fatal, RANK[each.code], _order_within_code(each))
    )
    for each in ordered:
        at = next((at for at, root in enumerate(roots) if _explains(root, each)), None)
        if at is None:
            roots.append(each)
        elif (roots[at].code, roots[at].gpu) != (each.code, each.gpu):
            roots[at] = replace(roots[at], consequences=[*roots[at].consequences, each])
    return roots


def _order_within_code(each: Finding) -> bool:
    # A lost GPU is best named by its address; a fabric fault, by the service that all GPUs wait for.
    return (each.gpu is None) == (each.code == "gpu_missing")


def _explains(cause: Finding, effect: Finding) -> bool:
    if cause.code == effect.code and (
        cause.code in SAME_ON_EVERY_GPU or (cause.gpu == effect.gpu and cause.code in ONE_PER_GPU)
    ):
        return True
    places = {each.gpu for each in (cause, *cause.consequences) if each.code == cause.code}
    same_place = None in (cause.gpu, effect.gpu) or effect.gpu in places
    return same_place and effect.code in EXPLAINS.get(cause.code, ())
