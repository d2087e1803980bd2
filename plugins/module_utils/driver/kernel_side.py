"""The kernel side of the driver: module settings, the initramfs, and loading."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..basics import commands, files
from ..basics.findings import Refusal, finding, quote
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..host import boot, kernel_module, topology
from ..host.observation import Observation
from ..packages import moves, space
from ..packages.model import PackageSet
from ..packages.pinned import Guard
from . import boot_check, dkms, early_boot, signing
from .early_boot import MODPROBE_FILE, RIVALS

AUTOLOAD_FILE = "/etc/modules-load.d/baremetal-gpu.conf"
DRACUT_FILE = "/etc/dracut.conf.d/baremetal-gpu.conf"
UPDATE_SETTINGS = "/etc/initramfs-tools/update-initramfs.conf"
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
        # Most images that were built before dracut had its file are right as they are.
        rebuild = rebuild or (DRACUT_FILE in pending and self._initramfs_lacks_settings())
        outcome.show_files(pending)
        outcome.changes += ["rebuild the initramfs"] if rebuild else []
        if apply:
            if rebuild:
                self.record.put("initramfs", Initramfs(""))
            files.replace_all(pending)
            if rebuild:
                _rebuild_all(self.host.system.kernel)
                self.record.put("initramfs", built)

    def admit(self, target: PackageSet) -> None:
        """Refuse, before any package changes, a set whose boot check is sure to fail."""
        next_boot = boot.next_boot(self.host.system.kernel)
        early_boot.require_kernel(next_boot)
        active = moves.recorded(self.record, "driver").active
        stays = active and active.packages == target.packages and not dkms.lacking(target, [next_boot.kernel])
        signing.require_accepted(target, self.host.system, next_boot.kernel, not stays, next_boot.options)

    def after_undo(self, refusal: Refusal) -> Refusal:
        """Add to a refused change what is wrong with the restored driver, which DKMS has built and signed anew."""
        sets, cause = moves.recorded(self.record, "driver"), refusal.finding
        if not (active := sets.active) or sets.installing:
            return refusal
        try:
            boot_check.check(active, self.host.system.kernel)
            return refusal
        except OSError as error:
            evidence = f"{cause.evidence} The boot check of driver {active.version} could not run: {error.strerror}."
            return Refusal(cause.code, evidence, remedy=cause.remedy)
        except Refusal as found:
            second = found.finding
        evidence = f"{cause.evidence} But driver {active.version} will not work after a reboot either"
        evidence += "." if second.evidence in cause.evidence else f": {second.evidence}"
        remedy = second.remedy if second.code == cause.code else f"{second.remedy} Then: {cause.remedy}"
        return Refusal(cause.code, evidence, remedy=remedy)

    def space(self, target: PackageSet) -> dict[str, int]:
        return space.driver(builds=dkms.is_used_by(target))

    @contextmanager
    def installing(self, target: PackageSet, outcome: Outcome) -> Iterator[None]:
        """Surround a package transaction: name the build's own error if it fails, and run the boot check if not."""
        with dkms.building(target, self.host.system.kernel):
            yield
        dkms.require_headers(target, self.host.system.kernel)
        if not commands.which("nvidia-smi"):
            raise Refusal("nvidia_smi_missing", f"None of the packages of driver {target.version} has nvidia-smi.")
        self.configure(target, outcome, apply=True, rebuild=True)
        outcome.findings += boot_check.check(target, self.host.system.kernel)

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

    def _initramfs_lacks_settings(self) -> bool:
        next_boot = boot.next_boot(self.host.system.kernel)
        try:
            if module := kernel_module.on_disk(next_boot.kernel):
                early_boot.check_driver(next_boot, early_boot.read(next_boot)[0], module)
        except Refusal:
            return True
        return False

    def _extra_modules(self, driver: PackageSet) -> list[str]:
        return [*topology.MODULES.get(driver.fabric, ()), *([PEERMEM] if self.peermem else [])]

    def _files(self, driver: PackageSet | None) -> dict[str, str | None]:
        if not driver:
            return dict.fromkeys((MODPROBE_FILE, AUTOLOAD_FILE, DRACUT_FILE))
        settings = [f"blacklist {name}" for name in RIVALS]
        settings += [f"options nvidia {driver.module_options}"] if driver.module_options else []
        modules = ["nvidia", "nvidia_uvm", *self._extra_modules(driver)]
        has_dracut = commands.which("dracut")
        return {
            MODPROBE_FILE: files.MANAGED + "\n".join(settings) + "\n",
            AUTOLOAD_FILE: files.MANAGED + "\n".join(modules) + "\n",
            # dracut copies /etc/modprobe.d only into host-only images.
            DRACUT_FILE: f'{files.MANAGED}install_optional_items+=" {MODPROBE_FILE} "\n' if has_dracut else None,
        }


def rebuild_initramfs(kernel: str) -> None:
    """Build one kernel's image, whether or not it has one."""
    if commands.which((argv := early_boot.rebuild_command(kernel))[0]):
        commands.must(argv, timeout=None)


def _rebuild_all(running: str) -> None:
    if commands.which("update-initramfs"):
        commands.must(["update-initramfs", "-u", "-k", "all"], timeout=None)
        next_boot = boot.next_boot(running)
        # That leaves out kernels with no image, and all of them where updates are switched off.
        is_off = re.search(r"^update_initramfs=\W?no", files.read_value(UPDATE_SETTINGS), re.MULTILINE)
        if is_off or not all(map(os.path.exists, early_boot.images(next_boot))):
            rebuild_initramfs(next_boot.kernel)
    elif commands.which("dracut"):
        commands.must(["dracut", "--force", "--regenerate-all"], timeout=None)


def _modprobe(name: str) -> str:
    result = commands.run(["modprobe", name], timeout=300)
    return "" if result.ok else quote(result.stderr.partition("\n")[0])
