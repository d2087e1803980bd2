"""Proving that the next boot will load the driver, before anything is rebooted."""

from __future__ import annotations

import os
import re

from ..basics import commands, files, versions
from ..basics.findings import Refusal, quote
from ..host import boot, kernel_module
from ..host.kernel_module import Module
from ..packages.model import PackageSet

RIVALS = ("nouveau", "nova", "nova_core", "nova_drm")
MODPROBE_FILE = "/etc/modprobe.d/baremetal-gpu.conf"


def prove(driver: PackageSet, running: str) -> None:
    kernel = boot.next_kernel(running)
    module, version = kernel_module.on_disk(kernel), versions.upstream(driver.version)
    if not module or (module.version, module.flavour) != (version, driver.flavour):
        has = f"the {module.flavour} module {module.version}" if module else "no nvidia module"
        if module and version != module.version == kernel_module.library_version():
            raise Refusal("driver_replaced", f"Driver {module.version} is installed; the pin is {version}.")
        error = kernel_module.build_error(version)
        evidence = f"Kernel {kernel} boots next, and has {has}. {error}".strip()
        raise Refusal("module_build_failed" if error else "module_missing", evidence)
    if boot.secure_boot() and not _is_trusted(module):
        signed = f"signed by {quote(module.signer)}, whose key is not enrolled" if module.signer else "not signed"
        raise Refusal("module_rejected", f"Secure Boot is on, and the module for kernel {kernel} is {signed}.")
    blocked = re.findall(r"^blacklist (\S+)", commands.must(["modprobe", "--showconfig"]), re.MULTILINE)
    if loose := [name for name in RIVALS if name not in blocked]:
        raise Refusal("gpu_claimed", f"modprobe's configuration does not block {loose[0]}.")
    _check_initramfs(kernel, module)


def _is_trusted(module: Module) -> bool:
    certificates = "".join(commands.run(["mokutil", option]).stdout for option in ("--list-enrolled", "--db"))
    if module.key and module.key.lower() in certificates.lower():
        return True
    # Every DKMS key has the same name, so a name counts only for a module that came with the kernel.
    built_here = re.search(r"/(updates|extra)/", module.path)
    return bool(module.signer) and not built_here and module.signer in files.read_value("/proc/keys")


def _check_initramfs(kernel: str, module: Module) -> None:
    image = next(filter(os.path.exists, (f"/boot/initrd.img-{kernel}", f"/boot/initramfs-{kernel}.img")), None)
    lister = commands.which("lsinitramfs") or commands.which("lsinitrd")
    if not image or not lister:
        return  # The host boots without one, or from the network.
    listing = commands.must([lister, image], timeout=300)
    if re.search(r"/nvidia[\w-]*\.ko", listing) and os.stat(image).st_mtime < os.stat(module.path).st_ctime:
        raise Refusal("initramfs_stale", f"{image} has an nvidia module, and is older than {module.path}.")
    if re.search(r"/(nouveau|nova[\w-]*)\.ko", listing) and MODPROBE_FILE[1:] not in listing:
        raise Refusal("gpu_claimed", f"{image} has nouveau or nova, but not {MODPROBE_FILE}, which blocks them.")
