"""Taking over driver packages that someone else installed, without touching them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..basics import commands, versions
from ..basics.findings import Refusal, some
from ..host import kernel_module, topology
from ..host.observation import Observation
from ..packages.model import Installed, PackageSet
from ..packages.moves import is_intact
from . import sources

DRIVER_PACKAGE = re.compile(
    r"nvidia-(dkms|driver(?!-pinning|-local|-assistant)|headless|kernel|utils|open|compute-utils|smi|tesla|fabric-?manager)"
    r"|libnvidia-(compute|ml(?!-dev))|cuda-drivers|kmod-nvidia"
)
MODULE_PACKAGE = re.compile(r"dkms|kmod|kernel-common")
RUNFILE_UNINSTALLER = "nvidia-uninstall"


def is_driver_package(name: str, version: str) -> bool:
    # Some packages of these names are versioned by date, or on their own.
    return bool(DRIVER_PACKAGE.match(name) and re.match(r"\d{3}\.\d", versions.upstream(version)))


def is_runfile_install() -> bool:
    return bool(commands.which(RUNFILE_UNINSTALLER))


def existing_driver(host: Observation, installed: Mapping[str, Installed]) -> PackageSet | None:
    """Describe the packaged driver that the host has, or return None if it has no trace of one."""
    found = {name: each.version for name, each in installed.items() if is_driver_package(name, each.version)}
    module, smi = kernel_module.on_disk(host.system.kernel), commands.which("nvidia-smi")
    if not found and not host.loaded and not smi:
        return None
    if not module or not smi or {versions.upstream(version) for version in found.values()} != {module.version}:
        signs = [f"{name} {version}" for name, version in found.items()]
        signs += [f"module {module.version}" if module else "no module on disk", smi or "no nvidia-smi"]
        raise Refusal("driver_foreign", f"Found {some(signs, 12)}.")
    packages = {
        name: each.version
        for name, each in sorted(installed.items())
        if versions.upstream(each.version) == module.version
        or re.fullmatch(rf"linux-modules-nvidia.*{re.escape(host.system.kernel)}", name)
    }
    version = next(
        (version for name, version in found.items() if MODULE_PACKAGE.search(name)), next(iter(found.values()))
    )
    has_services = any(re.search(r"fabric-?manager|fmdrv|imex", name) for name in packages)
    fabric = (topology.fabric(host.gpus) or "") if has_services else ""
    return PackageSet(
        version, packages, packages, [], module.flavour, sources.recognise(host.system, packages).name, fabric=fabric
    )


def replacement(host: Observation, active: PackageSet, installed: Mapping[str, Installed]) -> PackageSet | None:
    """Describe another driver that someone has installed and loaded, which is the one to go back to from now on."""
    if not host.loaded or host.loaded.version == versions.upstream(active.version) or is_intact(active, installed):
        return None
    try:
        found = existing_driver(host, installed)
    except Refusal:  # A mixture is no driver to go back to.
        return None
    if not found or versions.upstream(found.version) != host.loaded.version:
        return None
    return replace(found, helpers=active.helpers, module_options=active.module_options)


def with_additions(active: PackageSet, installed: Mapping[str, Installed]) -> PackageSet:
    """Count packages of the same driver that the user has added since, so that they move with it."""
    added = {
        name: version
        for name, version in active.pins.items()
        if name in installed and installed[name].version == version
    }
    return replace(active, packages=dict(sorted((added | active.packages).items())))
