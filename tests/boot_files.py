"""A folder that stands for a host's kernel, firmware and /boot, read with real kmod and filled by real cpio."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.driver import boot_check, dkms_key, early_boot, kernel_side
from ansible_collections.baremetal.gpu.plugins.module_utils.host import (
    boot,
    kernel_module,
    kernel_options,
    modprobe,
    secure_boot,
    system,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import efi
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import PackageSet
from lab import tools
from lab.guest import module_build

KERNEL, VERSION = "6.12.9-amd64", "595.91.07"
DRIVER = PackageSet(f"{VERSION}-1", {"nvidia-kernel-open-dkms": f"{VERSION}-1"}, {}, flavour="open", source="nvidia")
BLACKLIST = "".join(f"blacklist {name}\n" for name in early_boot.RIVALS)


def nvidia(version=VERSION, licence="Dual MIT/GPL"):
    return module_build.module({"name": "nvidia", "version": version, "license": licence})


def put(path, content):
    """A text that starts with "->" makes a link, and with "#!" a program."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str) and content.startswith("->"):
        path.symlink_to(content[2:])
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755 if content[:2] == "#!" else 0o644)
    return path


def programs():
    return tools.variables_for(tools.debian_packages("boot-files", "cpio", "kmod", "zstd", "xz-utils", "lz4"))


def piped(command, data=b"", cwd=None):
    environment = os.environ | programs()
    return subprocess.run(
        command, shell=True, input=data, cwd=cwd, env=environment, capture_output=True, check=True
    ).stdout


def cpio(files, before="true"):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            put(Path(folder, name), content)
        return piped(f"{before}; find . | sort | cpio --create --format=newc", cwd=folder)


class Host:
    def __init__(self, root, monkeypatch):
        self.root, self.distribution, self.running = root, "debian", KERNEL
        self.image, self.settings = root / f"boot/initrd.img-{KERNEL}", root / "etc/modprobe.d/baremetal-gpu.conf"
        self.boot = boot.NextBoot(KERNEL, [str(self.image)], options="root=UUID=1 ro", loader="GRUB")
        variables = programs()
        for name, value in (variables | {"PATH": f"{root}/bin:{variables['PATH']}"}).items():
            monkeypatch.setenv(name, value)
        kmod = shutil.which("kmod")
        for name in ("modinfo", "depmod"):
            self.write(f"bin/{name}", f'#!/bin/bash\nexec -a {name} {kmod} -b {root} "$@"\n')
        for module, names in {
            secure_boot: "SIG_ENFORCE LOCKDOWN COMMAND_LINE KEYS",
            kernel_module: "TREES",
            kernel_options: "CONFIGS",
            dkms_key: "FOLDER DEFAULT UBUNTU",
            early_boot: "USUAL_IMAGES",
            boot_check: "CONTAINER",
            kernel_side: "MODPROBE_FILE AUTOLOAD_FILE DRACUT_FILE",
        }.items():
            for name in names.split():
                old = getattr(module, name)
                new = f"{root}{old}" if isinstance(old, str) else tuple(f"{root}{each}" for each in old)
                monkeypatch.setattr(module, name, new)
        monkeypatch.setattr(secure_boot, "EFI", root / "efi")
        monkeypatch.setattr(efi, "FOLDER", str(root / "efi/efivars"))
        monkeypatch.setattr(modprobe, "ROOT", str(root))
        monkeypatch.setattr(boot, "next_boot", lambda _running: self.boot)
        monkeypatch.setattr(system, "observe", lambda: self.system)
        put(self.settings, BLACKLIST)
        self.add_module("kernel/nouveau.ko", module_build.module({"name": "nouveau"}))
        self.add_module("updates/dkms/nvidia.ko", nvidia())
        put(self.image, cpio({"init": ""}))

    @property
    def system(self):
        return system.System(self.distribution, "13", "x86_64", self.running, "", "")

    def write(self, path, content):
        return put(self.root / path, content)

    def add_module(self, path, content):
        self.write(f"lib/modules/{KERNEL}/{path}", content)
        subprocess.run(["depmod", KERNEL], check=True, capture_output=True)

    def check(self, driver=DRIVER):
        """Return the boot check's refusal, or else its warning, or else None."""
        return outcome_of(lambda: boot_check.check(driver, self.running))


def outcome_of(check):
    try:
        return next(iter(check() or ()), None)
    except Refusal as refusal:
        return refusal.finding


def code(found):
    return found and found.code
