"""Variables that look as if they were meant for this collection, and that it does not read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...module_utils.basics.codes.entry import FATAL, WARNING
from ...module_utils.basics.findings import Finding, finding, some

PREFIXES = (
    "baremetal_gpu_",
    "nvidia_driver_",
    "nvidia_toolkit_",
    "nvidia_containerd_",
    "gpu_runtime_",
    "gpu_settings_",
    "gpu_health_",
    "gpu_verify_",
    "gpu_operator_",
    "gpu_maintenance_",
    "gpu_node_pool_",
)
# What our tasks register, and the artifact that an AWX workflow hands to its next job.
PRIVATE = frozenset(
    f"baremetal_gpu_{each}" for each in "host fleet summary round pools peers kept check result".split()
)
# What the maintenance role sets for its loops and for hooks.
PRIVATE |= {f"gpu_maintenance_{each}" for each in "event hook keeper inner round".split()}
# To ignore one of these is to reboot when or where the user has said not to.
GUARDS = frozenset(
    f"gpu_maintenance_{each}"
    for each in """windows timezone max_unavailable max_cordoned ownership_label notice_period
    notice_tasks patch_tasks check_tasks power_cycle_tasks repair_attempts repair_max_sick""".split()
)
# In a shorter name, two slips make another word.
LONG_ENOUGH_FOR_TWO_SLIPS = 10

_VERSION = "Set nvidia_driver_version instead."
_MIRROR = "Set nvidia_driver_repository to the mirror, above the folders such as ubuntu2404/x86_64."
_KEY = "Set nvidia_driver_key_url, and nvidia_driver_key_fingerprint if the mirror has a key of its own."
_PACKAGES = "The packages follow from nvidia_driver_source, nvidia_driver_version and nvidia_driver_module_flavour."
_EPEL = "Enable EPEL on the host yourself, for DKMS."

EQUIVALENTS: dict[str, str] = {
    "nvidia_driver_branch": _VERSION,
    "nvidia_driver_rhel_branch": _VERSION,
    "nvidia_driver_ubuntu_branch": _VERSION,
    "nvidia_driver_package_version": _VERSION,
    "nvidia_driver_package_state": "The driver is always held: rollout.yml changes it, and uninstall.yml removes it.",
    "nvidia_driver_skip_reboot": "Set nvidia_driver_reboot, which has the opposite sense.",
    "nvidia_driver_persistence_mode_on": "There is no equivalent: persistence mode is always on.",
    "nvidia_driver_module_params": "Set nvidia_driver_module_options, as a mapping of names to values.",
    "nvidia_driver_module_file": "None is needed: module options go to /etc/modprobe.d/baremetal-gpu.conf.",
    "nvidia_driver_add_repos": "Choose with nvidia_driver_source, or name a mirror in nvidia_driver_repository.",
    "nvidia_driver_rhel_cuda_repo_baseurl": _MIRROR,
    "nvidia_driver_rhel_cuda_repo_gpgkey": _KEY,
    "nvidia_driver_ubuntu_install_from_cuda_repo": "Set nvidia_driver_source to nvidia or to distribution.",
    "nvidia_driver_ubuntu_packages": _PACKAGES,
    "nvidia_driver_ubuntu_packages_suffix": _PACKAGES,
    "nvidia_driver_ubuntu_cuda_package": _PACKAGES,
    "nvidia_driver_ubuntu_cuda_repo_baseurl": _MIRROR,
    "nvidia_driver_ubuntu_cuda_keyring_url": _KEY,
    "nvidia_driver_ubuntu_cuda_keyring_package": "None is needed: the signing key is fetched without a package.",
    "old_nvidia_driver_ubuntu_cuda_repo_gpgkey_id": "None is needed: the repository trusts only its own key.",
    "epel_package": _EPEL,
    "epel_repo_key": _EPEL,
}
"""Each variable of NVIDIA's role nvidia.nvidia_driver, and what takes its place."""

# The rest would silently change what the user gets.
HARMLESS = frozenset(
    {
        "nvidia_driver_module_file",
        "nvidia_driver_ubuntu_cuda_keyring_package",
        "old_nvidia_driver_ubuntu_cuda_repo_gpgkey_id",
        "epel_package",
        "epel_repo_key",
    }
)


def check(names: Iterable[str], known: Collection[str], fatal: Collection[str] = ()) -> list[Finding]:
    """Find the variables that are a near miss of a known one, or NVIDIA's name for one. Only `fatal` ones fail."""
    found = []
    for name in _strangers(names, known):
        if name in EQUIVALENTS:
            evidence = f"{name} belongs to NVIDIA's own driver role, and has no effect here."
            found.append(finding("variable_ignored", evidence, remedy=EQUIVALENTS[name]))
        elif meant := _meant(_plain(name), known):
            evidence = f"{name} is set, but is no variable of this collection."
            if meant in fatal:
                evidence += " No node is taken out while a guard may be missing."
            severity = FATAL if meant in fatal else WARNING
            found.append(finding("variable_misspelt", evidence, remedy=f"Did you mean {meant}?", severity=severity))
    return found


def unknown(variables: Mapping[str, Any], known: Collection[str]) -> list[Finding]:
    """Find the variables that have one of our prefixes, and of which `check` says nothing."""
    names = [
        name
        for name in _strangers(variables, known)
        if name not in EQUIVALENTS and not _meant(_plain(name), known) and not _is_task_result(variables[name])
    ]
    if not names:
        return []
    evidence = f"This collection has no variable named {some(names)}."
    remedy = "Look for the setting in docs/variables.md. If another role reads the variable, nothing is wrong."
    return [finding("setting_without_effect", evidence, remedy=remedy)]


def _strangers(names: Iterable[str], known: Collection[str]) -> list[str]:
    # YAML lets a variable's name be a number.
    found = {name for name in map(str, names) if _plain(name).startswith(PREFIXES) and name not in known}
    return sorted(found - PRIVATE - HARMLESS)


def _is_task_result(value: Any) -> bool:
    return isinstance(value, Mapping) and "changed" in value


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")


def _meant(name: str, known: Collection[str]) -> str | None:
    # A shared prefix would make any two names look alike, so it is left out.
    prefix = next(filter(name.startswith, PREFIXES))
    written = _bare(name, prefix)
    choices = {each: _bare(each, prefix) for each in known if each.startswith(prefix)}
    for slips in (0, 1, 2):
        for choice, bare in choices.items():
            if (slips < 2 or len(bare) >= LONG_ENOUGH_FOR_TWO_SLIPS) and _within(written, bare, slips):
                return choice
    return None


def _bare(name: str, prefix: str) -> str:
    return name.removeprefix(prefix).replace("_", "")


def _within(one: str, other: str, slips: int) -> bool:
    """A slip adds, drops or changes a letter, or swaps two neighbours."""
    if slips == 0 or abs(len(one) - len(other)) > slips:
        return one == other
    while one and one[0] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(left, right, slips - 1) for left, right in rests)
