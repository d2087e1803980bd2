"""The boot check: making sure that the next boot will load the driver, before anything is rebooted."""

from __future__ import annotations

import os

from ..basics import commands, versions
from ..basics.findings import Finding, Refusal, finding
from ..host import boot, kernel_module, system
from ..host.boot import NextBoot
from ..host.kernel_module import Module
from ..host.modprobe import Rules
from ..packages.model import PackageSet
from . import early_boot, signing
from .early_boot import DRACUT_BLOCKING, MODPROBE_FILE, RIVALS

CONTAINER = "/run/systemd/container"


def check(driver: PackageSet, running: str) -> list[Finding]:
    """Refuse if the next boot would not load the driver, and return a warning for whatever cannot be known."""
    next_boot = boot.next_boot(running)
    early_boot.require_kernel(next_boot)
    module = _require_module(driver, next_boot.kernel)
    of_the_key = signing.require_accepted(driver, system.observe(), next_boot.kernel, False, next_boot.options)
    _require_rivals_blocked(next_boot)
    contents, of_the_image = early_boot.read(next_boot)
    early_boot.check_driver(next_boot, contents, module)
    return [*_doubt(next_boot), *of_the_key, *of_the_image]


def check_boot(running: str) -> list[Finding]:
    """Do the same for a host with no managed driver, which only has to come back."""
    next_boot = boot.next_boot(running)
    early_boot.require_kernel(next_boot)
    return [*_doubt(next_boot), *early_boot.read(next_boot)[1]]


def _doubt(next_boot: NextBoot) -> list[Finding]:
    if not next_boot.loader and os.path.exists(CONTAINER):  # It restarts on its machine's kernel.
        return []
    evidence = f"{next_boot.doubt} The boot check took it that kernel {next_boot.kernel} boots next."
    return [finding("next_boot_unknown", evidence)] if next_boot.doubt else []


def _require_module(driver: PackageSet, kernel: str) -> Module:
    module, version = kernel_module.on_disk(kernel), versions.upstream(driver.version)
    if not module or (module.version, module.flavour) != (version, driver.flavour):
        has = f"the {module.flavour} module {module.version}" if module else "no nvidia module"
        if module and version != module.version == kernel_module.library_version():
            raise Refusal("driver_replaced", f"Driver {module.version} is installed; the pin is {version}.")
        error = kernel_module.build_error(version)
        evidence = f"Kernel {kernel} boots next, and has {has}. {error}".strip()
        raise Refusal("module_build_failed" if error else "module_missing", evidence)
    return module


def _require_rivals_blocked(next_boot: NextBoot) -> None:
    rules = Rules.of_the_host(next_boot.options)
    present = set(map(kernel_module.name_of, kernel_module.files_of(next_boot.kernel)))
    for name in sorted(present & set(RIVALS)):
        # dracut leaves its blacklist in /run, where it holds for the rest of the boot.
        by_dracut = rules.is_listed(name, *DRACUT_BLOCKING) and commands.which("dracut")
        if not (rules.is_blacklisted(name) or rules.is_disabled(name) or by_dracut):
            remedy = f"Run site.yml, which writes {MODPROBE_FILE}."
            raise Refusal("gpu_claimed", f"modprobe's configuration does not block {name}.", remedy=remedy)
