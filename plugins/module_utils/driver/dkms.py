"""The module's build: making sure that it was tried, and naming why it failed."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..basics import commands, files, versions
from ..basics.findings import Refusal
from ..host import boot, kernel_module
from ..packages import transaction_log, trouble
from ..packages.model import PREBUILT_MODULES, PackageSet


def is_used_by(driver: PackageSet) -> bool:
    return not any(name.startswith(PREBUILT_MODULES) for name in (*driver.packages, *driver.helpers))


def kernels(running: str) -> list[str]:
    return list(dict.fromkeys((running, boot.next_kernel(running))))


def lacking(driver: PackageSet, among: list[str]) -> list[str]:
    """Return the kernels that have no module of this driver."""
    modules = {kernel: kernel_module.on_disk(kernel) for kernel in among}
    return [kernel for kernel, each in modules.items() if not each or each.version != versions.upstream(driver.version)]


@contextmanager
def building(driver: PackageSet, running: str) -> Iterator[None]:
    """Surround a transaction whose packages' scripts build the module."""
    version = versions.upstream(driver.version)
    for log in _logs(version):  # An earlier failure must not be taken for this one's cause.
        os.unlink(log)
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
    if is_used_by(driver) and not _has_headers(kernel) and lacking(driver, [kernel]):
        raise Refusal("kernel_headers_missing", f"Kernel {kernel} boots next, and its headers are not installed.")


def _has_headers(kernel: str) -> bool:
    return os.path.isdir(f"/lib/modules/{kernel}/build")


def _logs(version: str) -> list[str]:
    """Only a failed build leaves its log in this place."""
    return glob.glob(f"/var/lib/dkms/nvidia*/{version}/build/make.log")


def _build(version: str, kernel: str) -> None:
    if commands.which("dkms") and _has_headers(kernel):
        for source in glob.glob(f"/usr/src/nvidia*-{version}/dkms.conf"):
            name = source.split("/")[-2].removesuffix(f"-{version}")
            result = transaction_log.run(["dkms", "install", "-m", name, "-v", version, "-k", kernel], {})
            if not result.ok and (cause := trouble.of_host(result.output, "dkms")):
                raise Refusal.of(cause)


def _refuse_failed_build(version: str) -> None:
    if cause := trouble.of_host("\n".join(map(files.read_value, _logs(version))), "The DKMS log"):
        raise Refusal.of(cause)
    if error := kernel_module.build_error(version):
        raise Refusal("module_build_failed", error)
