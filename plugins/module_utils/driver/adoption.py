"""Taking over driver packages that someone else installed, without touching them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ..basics import commands, versions
from ..basics.findings import Refusal, some
from ..host import boot, kernel_module, topology
from ..host.observation import Observation
from ..packages.model import Installed, PackageSet
from ..packages.moves import is_intact
from . import sources

DRIVER_PACKAGE = re.compile(
    r"nvidia-(dkms|driver(?!-pinning|-local|-assistant)|headless|kernel|utils|open|compute-utils|smi|tesla|fabric-?manager)"
    r"|libnvidia-(compute|ml(?!-dev))|cuda-drivers|kmod-nvidia"
)
ANY_DRIVER_PART = re.compile(r"nvidia|libnv|libcuda|cuda-drivers")
MODULE_PACKAGE = re.compile(r"dkms|kmod|kernel-common")
RUNFILE_UNINSTALLER = "nvidia-uninstall"


def is_driver_package(name: str, version: str) -> bool:
    # Some packages of these names are versioned by date, or on their own.
    return bool(DRIVER_PACKAGE.match(name) and _is_driver_version(version))


def is_runfile_install() -> bool:
    return bool(commands.which(RUNFILE_UNINSTALLER))


def leftovers(installed: Mapping[str, Installed], ours: Collection[str]) -> list[str]:
    """Return the packages of other drivers than ours, such as Ubuntu's transitional ones. A change may remove them."""
    return [
        name
        for name, each in installed.items()
        if name not in ours and ANY_DRIVER_PART.search(name) and _is_driver_version(each.version)
    ]


def existing_driver(host: Observation, installed: Mapping[str, Installed]) -> PackageSet | None:
    """Describe the packaged driver that the host has, or return None if it has no trace of one."""
    found = {name: each.version for name, each in installed.items() if is_driver_package(name, each.version)}
    running, smi = host.system.kernel, commands.which("nvidia-smi")
    if not found and not host.loaded and not smi:
        return None
    on_disk, library = kernel_module.on_disk(running), kernel_module.library_version()
    packaged = {versions.upstream(version) for version in found.values()}
    # A module and the libraries that fit it are a driver. Packages of other versions beside them are leftovers.
    working = {library} & packaged or (packaged if smi and len(packaged) == 1 else set())
    modules = (on_disk, kernel_module.on_disk(boot.next_kernel(running)), host.loaded)
    if not (module := next((each for each in modules if each and each.version in working), None)):
        signs = [f"module {on_disk.version}" if on_disk else "no module on disk"]
        signs += [f"libraries {library}" if library else "no libraries", smi or "no nvidia-smi"]
        signs += [f"{name} {version}" for name, version in found.items()]
        raise Refusal("driver_foreign", f"Found {some(signs, 12)}.")
    packages = _of_version(module.version, installed) | {
        name: each.version
        for name, each in installed.items()
        if re.fullmatch(rf"linux-modules-nvidia.*{re.escape(running)}", name)
    }
    packages = dict(sorted(packages.items()))
    found = {name: version for name, version in found.items() if name in packages}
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
    # An adopted driver's pins have only what it had then.
    added |= _of_version(versions.upstream(active.version), installed) if is_intact(active, installed) else {}
    packages = dict(sorted((added | active.packages).items()))
    return active if packages == active.packages else replace(active, packages=packages, pins=active.pins | packages)


def _of_version(upstream: str, installed: Mapping[str, Installed]) -> dict[str, str]:
    return {name: each.version for name, each in installed.items() if versions.upstream(each.version) == upstream}


def _is_driver_version(version: str) -> bool:
    return bool(re.match(r"\d{3}\.\d", versions.upstream(version)))
