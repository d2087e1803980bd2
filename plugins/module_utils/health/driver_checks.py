"""Judging the driver: what is loaded, what is on disk, and what the next boot will find."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

from ..basics import commands, versions
from ..basics.codes.entry import CONFIGURATION, FATAL, WARNING
from ..basics.findings import Finding, Refusal, finding, quote
from ..basics.versions import VersionRequest
from ..driver import hardware
from ..host import boot, kernel_module, secure_boot
from ..host.kernel_module import Module
from ..host.observation import Observation
from .kernel_log import Log, Sign


@dataclass(frozen=True)
class Disk:
    module: Module | None
    library: str | None
    next_kernel: str
    next_module: Module | None
    module_predates_boot: bool = False
    secure_boot: bool = False
    build_error: str = ""


def read_disk(kernel: str) -> Disk:
    if not commands.which("modinfo"):  # Not knowing of a module is no evidence that there is none.
        raise Refusal("command_failed", "The host has no modinfo.")
    module, next_kernel = kernel_module.on_disk(kernel), boot.next_kernel(kernel)
    return Disk(
        module,
        kernel_module.library_version(),
        next_kernel,
        module if next_kernel == kernel else kernel_module.on_disk(next_kernel),
        bool(module and os.path.exists(module.path) and os.stat(module.path).st_ctime < boot.booted_at()),
        secure_boot.is_enforced(),
        kernel_module.build_error(),
    )


def findings(host: Observation, disk: Disk, log: Log, pin: str) -> Iterator[Finding]:
    if module := host.loaded or disk.module:
        yield from _fit(host, module)
    if host.loaded:
        yield from _versions(host.loaded, disk, pin)
    elif host.own_gpus and (disk.module or disk.library):
        yield from _why_not_loaded(host, disk, log)


def _fit(host: Observation, module: Module) -> Iterator[Finding]:
    for gpu in host.own_gpus:
        if gpu.driver not in (None, "nvidia"):
            yield finding("gpu_claimed", f"It is bound to {gpu.driver}.", gpu=gpu.address)
        elif (
            module.flavour not in hardware.architecture(gpu).flavours
            and hardware.architecture(gpu) is not hardware.UNKNOWN
        ):
            evidence = f"{hardware.describe(gpu)} cannot use the {module.flavour} module."
            yield finding("module_flavour_wrong", evidence, gpu=gpu.address)
        elif not gpu.driver and (reason := hardware.objection([gpu], versions.branch(module.version), module.flavour)):
            yield finding("driver_unsupported", f"Driver {module.version} is installed, but {reason}.", gpu=gpu.address)


def _why_not_loaded(host: Observation, disk: Disk, log: Log) -> Iterator[Finding]:
    if not disk.module:
        yield finding("module_missing", f"Kernel {host.system.kernel} has no nvidia module.{_build_error(disk)}")
    elif line := log.notice("is rejected", "loading is restricted"):
        yield finding(
            "module_rejected", f"The kernel log says {quote(line)}; the signer is {disk.module.signer or 'nobody'}."
        )
    elif line := log.first(Sign.WRONG_KERNEL):
        evidence = f"{disk.module.path} was built for another kernel. The kernel log says {quote(line)}."
        remedy = "Rebuild it with this kernel's headers: `dkms build --force`, then `dkms install --force`."
        yield finding("module_missing", evidence, remedy=remedy)
    elif disk.secure_boot and not disk.module.signer:
        yield finding("module_rejected", f"Secure Boot is on, and {disk.module.path} is not signed.")


def _versions(loaded: Module, disk: Disk, pin: str) -> Iterator[Finding]:
    on_disk = disk.module.version if disk.module else "absent"
    seen = f"Loaded module {loaded.version}, module on disk {on_disk}, libraries {disk.library or 'not found'}."
    next_boot_works = disk.next_module is not None and disk.next_module.version == (disk.library or loaded.version)
    if disk.library and disk.library != loaded.version:
        if not next_boot_works:
            remedy = "Rebooting will not help: first install a module and libraries of one version."
            yield finding("version_mismatch", seen + _build_error(disk), kind=CONFIGURATION, remedy=remedy)
        else:
            yield finding("version_mismatch", seen)
            if disk.module_predates_boot and on_disk == disk.library:
                yield finding("initramfs_stale", f"{seen} The module on disk was there before this boot.")
    elif not next_boot_works and disk.library:
        has = f"module {disk.next_module.version}" if disk.next_module else "no nvidia module"
        evidence = f"Kernel {disk.next_kernel} boots next, and has {has}."
        if not disk.module:
            evidence += " The running kernel has none on disk, so the driver exists only in memory."
        yield finding("next_boot_unsafe", evidence + _build_error(disk), severity=WARNING if disk.module else FATAL)
    elif not disk.module and disk.library:
        evidence = f"The running kernel has no module on disk. Kernel {disk.next_kernel} boots next, and has one."
        yield finding("module_missing", evidence, severity=WARNING, remedy="Reboot the host when it is idle.")
    if not VersionRequest(pin.partition("-")[0]).admits(loaded.version):
        yield finding("driver_off_pin", f"Driver {loaded.version} is loaded; the pin is {pin}.")


def _build_error(disk: Disk) -> str:
    return f" {disk.build_error}" if disk.build_error else ""
