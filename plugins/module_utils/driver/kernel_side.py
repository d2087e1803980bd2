"""The kernel side of the driver: keeping rivals out, checking the build, and loading the module."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..basics import commands, files, versions
from ..basics.findings import Refusal, quote
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..host import kernel_module
from ..host.observation import Observation
from ..packages.model import PackageSet

RIVALS = ("nouveau", "nova", "nova_core", "nova_drm")
FILES = {
    "/etc/modprobe.d/baremetal-gpu.conf": files.MANAGED + "".join(f"blacklist {name}\n" for name in RIVALS),
    "/etc/modules-load.d/baremetal-gpu.conf": files.MANAGED + "nvidia\nnvidia_uvm\n",
}


@dataclass(frozen=True)
class Initramfs:
    """What the initramfs was last built from. Recorded afterwards, so that a killed run builds it again."""

    digest: str


def configure(driver: PackageSet, record: Record, outcome: Outcome, apply: bool) -> None:
    pending = files.differing(FILES)
    built = Initramfs(hashlib.sha256(repr((FILES, driver.version, driver.flavour)).encode()).hexdigest())
    if not pending and record.get("initramfs", Initramfs) == built:
        return
    outcome.show_files(pending)
    outcome.changes.append("rebuild the initramfs")
    if apply:
        files.replace_all(pending)
        if commands.which("update-initramfs"):
            commands.must(["update-initramfs", "-u", "-k", "all"], timeout=None)
        elif commands.which("dracut"):
            commands.must(["dracut", "--force", "--regenerate-all"], timeout=None)
        record.put("initramfs", built)


def rival_holds_gpus(host: Observation) -> bool:
    return any(gpu.driver not in (None, "nvidia") for gpu in host.own_gpus)


def load() -> None:
    result = commands.run(["modprobe", "nvidia"], timeout=300)
    if not result.ok:
        raise Refusal("driver_not_loaded", f"modprobe says {quote(result.stderr.partition(chr(10))[0])}.")


@contextmanager
def checked_build(driver: PackageSet, kernel: str) -> Iterator[None]:
    """Surround an install: name the build's own error if it fails, and check its result if it does not."""
    version = versions.upstream(driver.version)
    try:
        yield
        module = kernel_module.on_disk(kernel)
        if not module or module.version != version:
            raise Refusal("module_build_failed", f"Kernel {kernel} has no nvidia module of version {version}.")
    except Refusal as refusal:
        if error := kernel_module.build_error(version):
            raise Refusal("module_build_failed", f"The first error in the DKMS log is {quote(error)}.") from refusal
        raise
    if not commands.which("nvidia-smi"):
        raise Refusal("nvidia_smi_missing", f"None of the packages of driver {driver.version} has nvidia-smi.")
