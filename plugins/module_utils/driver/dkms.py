"""The module's build: making sure that it was tried, and naming why it failed."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..basics import commands, files, versions
from ..basics.findings import Refusal, quote
from ..host import boot, kernel_module
from ..packages import transaction_log, trouble
from ..packages.kernels import has_headers
from ..packages.model import PREBUILT_MODULES, PackageSet


def is_used_by(driver: PackageSet) -> bool:
    return not any(name.startswith(PREBUILT_MODULES) for name in (*driver.packages, *driver.helpers))


def kernels(running: str) -> list[str]:
    return list(dict.fromkeys((running, boot.next_kernel(running))))


def lacking(driver: PackageSet, among: list[str]) -> list[str]:
    """Return the kernels that have no module of this driver."""
    modules, wanted = {kernel: kernel_module.on_disk(kernel) for kernel in among}, versions.upstream(driver.version)
    return [kernel for kernel, each in modules.items() if not each or each.version != wanted]


def build_for(driver: PackageSet, kernel: str) -> None:
    """Build and install the installed driver's module for one kernel, unless that has it. The initramfs is left."""
    if not lacking(driver, [kernel]):
        return
    version = versions.upstream(driver.version)
    if not is_used_by(driver):
        remedy = "Choose a kernel and a driver that Ubuntu has a signed module for, or the source distribution."
        raise Refusal("module_missing", f"Kernel {kernel} has no prebuilt module of driver {version}.", remedy=remedy)
    if not has_headers(kernel):
        raise Refusal("kernel_headers_missing", f"The headers of kernel {kernel} are not installed.")
    _forget_failures(version)
    said = _build(version, kernel)
    _refuse_failed_build(version)
    if lacking(driver, [kernel]):
        cause = f"dkms says {quote(said[-500:])}" if said else "The host lacks DKMS or the module's source"
        raise Refusal("module_missing", f"Kernel {kernel} got no module of driver {version}. {cause}.")


@contextmanager
def building(driver: PackageSet, running: str) -> Iterator[None]:
    """Surround a transaction whose packages' scripts build the module."""
    version = versions.upstream(driver.version)
    _forget_failures(version)
    try:
        yield
    except Refusal as refusal:
        if refusal.finding.code == "install_failed":
            _refuse_failed_build(version)
        raise
    if not is_used_by(driver):
        return
    # rpm succeeds although a script fails, and runs no script for a package that is installed already.
    for kernel in lacking(driver, kernels(running)):
        if not _logs(version):
            _build(version, kernel)
        if kernel == boot.next_kernel(running):
            _refuse_failed_build(version)


def require_headers(driver: PackageSet, running: str) -> None:
    """Without them DKMS skips the kernel in silence."""
    kernel = boot.next_kernel(running)
    if is_used_by(driver) and not has_headers(kernel) and lacking(driver, [kernel]):
        raise Refusal("kernel_headers_missing", f"Kernel {kernel} boots next, and its headers are not installed.")


def _logs(version: str) -> list[str]:
    """Only a failed build leaves its log in this place."""
    return glob.glob(f"/var/lib/dkms/nvidia*/{version}/build/make.log")


def _forget_failures(version: str) -> None:
    """An earlier failure must not be taken for this one's cause."""
    for log in _logs(version):
        os.unlink(log)


def _build(version: str, kernel: str) -> str:
    """Return what dkms said."""
    said = ""
    if commands.which("dkms") and has_headers(kernel):
        for source in glob.glob(f"/usr/src/nvidia*-{version}/dkms.conf"):
            name = source.split("/")[-2].removesuffix(f"-{version}")
            result = transaction_log.run(["dkms", "install", "-m", name, "-v", version, "-k", kernel], {})
            if not result.ok and (cause := trouble.of_host(result.output, "dkms")):
                raise Refusal.of(cause)
            said += result.output
    return said


def _refuse_failed_build(version: str) -> None:
    if cause := trouble.of_host("\n".join(map(files.read_value, _logs(version))), "The DKMS log"):
        raise Refusal.of(cause)
    if error := kernel_module.build_error(version):
        raise Refusal("module_build_failed", error)
