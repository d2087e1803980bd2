"""The kernel side of the driver: module settings, the initramfs, and loading."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..basics import commands, files
from ..basics.findings import Refusal, finding, quote
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..host import kernel_module, topology
from ..host.observation import Observation
from ..packages import space
from ..packages.model import PackageSet
from ..packages.pinned import Guard
from . import boot_proof, dkms
from .boot_proof import MODPROBE_FILE, RIVALS

AUTOLOAD_FILE = "/etc/modules-load.d/baremetal-gpu.conf"
PEERMEM = "nvidia_peermem"


@dataclass(frozen=True)
class Initramfs:
    """What the initramfs was last built from. Recorded afterwards, so that a killed run builds it again."""

    digest: str


@dataclass
class KernelSide(Guard):
    host: Observation
    record: Record
    peermem: bool = False

    def configure(self, driver: PackageSet | None, outcome: Outcome, apply: bool, rebuild: bool = False) -> None:
        """Write the module settings for this driver, or remove them for None."""
        wanted = self._files(driver)
        built = driver and Initramfs(
            hashlib.sha256(f"{wanted[MODPROBE_FILE]} {driver.version} {driver.flavour}".encode()).hexdigest()
        )
        pending = files.differing(wanted)
        rebuild = rebuild or MODPROBE_FILE in pending or self.record.get("initramfs", Initramfs) != built
        outcome.show_files(pending)
        outcome.changes += ["rebuild the initramfs"] if rebuild else []
        if apply:
            files.replace_all(pending)
            if rebuild:
                _rebuild_initramfs()
                self.record.put("initramfs", built)

    def space(self, target: PackageSet) -> dict[str, int]:
        return space.driver(builds=dkms.is_used_by(target))

    @contextmanager
    def installing(self, target: PackageSet, outcome: Outcome) -> Iterator[None]:
        """Surround a package transaction: name the build's own error if it fails, and prove the next boot if not."""
        with dkms.building(target, self.host.system.kernel):
            yield
        dkms.require_headers(target, self.host.system.kernel)
        if not commands.which("nvidia-smi"):
            raise Refusal("nvidia_smi_missing", f"None of the packages of driver {target.version} has nvidia-smi.")
        self.configure(target, outcome, apply=True, rebuild=True)
        boot_proof.prove(target, self.host.system.kernel)

    @contextmanager
    def putting_back(self, active: PackageSet) -> Iterator[None]:
        running = self.host.system.kernel
        with dkms.building(active, running):
            yield
        if len(kernels := dkms.kernels(running)) == len(dkms.lacking(active, kernels)):
            raise Refusal("module_missing", f"Kernel {running} has no module of driver {active.version}.")

    def needs_reboot(self, installed: bool) -> bool:
        """Tell whether only a boot can load the module: a rival holds the GPUs, or only the next kernel has it."""
        if self.host.loaded or not self.host.own_gpus:
            return False
        rival = any(gpu.driver not in (None, "nvidia") for gpu in self.host.own_gpus)
        return rival or (installed and not kernel_module.on_disk(self.host.system.kernel))

    def load(self, driver: PackageSet, outcome: Outcome, apply: bool) -> None:
        if not self.host.loaded:
            outcome.changes.append("load the nvidia module")
            if apply and (error := _modprobe("nvidia")):
                raise Refusal("driver_not_loaded", f"modprobe says {error}.")
        for name in [name for name in self._extra_modules(driver) if not os.path.isdir(f"/sys/module/{name}")]:
            if apply and (error := _modprobe(name)):
                remedy = "Install the InfiniBand stack; on Ubuntu its modules are in linux-modules-extra."
                outcome.findings.append(finding("service_failed", f"modprobe {name} says {error}.", remedy=remedy))
            else:
                outcome.changes.append(f"load {name}")

    def _extra_modules(self, driver: PackageSet) -> list[str]:
        return [*topology.MODULES.get(driver.fabric, ()), *([PEERMEM] if self.peermem else [])]

    def _files(self, driver: PackageSet | None) -> dict[str, str | None]:
        if not driver:
            return dict.fromkeys((MODPROBE_FILE, AUTOLOAD_FILE))
        settings = [f"blacklist {name}" for name in RIVALS]
        settings += [f"options nvidia {driver.module_options}"] if driver.module_options else []
        modules = ["nvidia", "nvidia_uvm", *self._extra_modules(driver)]
        return {
            MODPROBE_FILE: files.MANAGED + "\n".join(settings) + "\n",
            AUTOLOAD_FILE: files.MANAGED + "\n".join(modules) + "\n",
        }


def _rebuild_initramfs() -> None:
    if commands.which("update-initramfs"):
        commands.must(["update-initramfs", "-u", "-k", "all"], timeout=None)
    elif commands.which("dracut"):
        commands.must(["dracut", "--force", "--regenerate-all"], timeout=None)


def _modprobe(name: str) -> str:
    result = commands.run(["modprobe", name], timeout=300)
    return "" if result.ok else quote(result.stderr.partition("\n")[0])
