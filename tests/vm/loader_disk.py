"""A small disk with a real boot loader and two real kernels, which is run as far as a kernel's first lines.

The product reads a folder. Before each run the disk is made from that folder, and afterwards the folder gets what
the loader has written.
"""

import re
import shutil
from functools import cache
from typing import NamedTuple

from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import efi
from boot_host import ESP_UUID, ROOT_UUID, BootHost
from virt.firmware.efi import efivar
from virt.firmware.varstore import edk2

from . import images, qemu

ESP_MIB, ROOT_MIB = 64, 48
# With these a kernel prints its banner and its command line at once.
OPTIONS = "earlyprintk=ttyS0 console=ttyS0 nokaslr mitigations=off cryptomgr.notests no_timer_check"
BANNER = r"Linux version (\S+) [\s\S]*?Command line: (.*)\n"
FIRMWARE_MENU, STUCK = "Device Manager", "Failed to boot both default and fallback"
KEPT = ("LoaderEntryDefault", "LoaderEntryOneShot", "LoaderEntryLastBooted")


class Started(NamedTuple):
    what: str
    """A kernel's release, FIRMWARE_MENU or STUCK."""
    options: str = ""


@cache
def image():
    unpack = "for file in /srv/debian/main/systemd-boot-efi*.deb; do dpkg-deb --extract $file /opt/systemd; done"
    return images.with_kernel_b(images.plain()).extend("loaders", unpack)


@cache
def packaged(path):
    with image().scratch() as tree:
        return tree.read(path)


class LoaderDisk(BootHost):
    def __init__(self, folder, monkeypatch, secure_boot=False):
        super().__init__(folder / "host", monkeypatch)
        self.with_efi()
        self.partition = "/"
        """Where the host mounts the disk's second partition."""
        self.secure_boot, self._disk = secure_boot, folder / "disk.raw"
        self._variables = qemu.make_variables(folder / "variables.fd", secure_boot=secure_boot)

    def install_loader(self, program):
        """shim starts whatever is called grubx64.efi."""
        if self.secure_boot:
            self.write("/boot/efi/EFI/BOOT/BOOTX64.EFI", packaged("/usr/lib/shim/shimx64.efi.signed"))
        self.write(f"/boot/efi/EFI/BOOT/{'grubx64.efi' if self.secure_boot else 'BOOTX64.EFI'}", packaged(program))

    def check_boot(self):
        """Boot once, and return what started, after comparing it with the prediction."""
        predicted, [started] = self.next_boot(), self.run(1)
        assert predicted.doubt == ""
        if started.what == FIRMWARE_MENU:
            assert predicted.not_linux
        elif started.what == STUCK:
            assert not self.at(predicted.image).exists()
        else:
            assert (predicted.kernel, predicted.options, predicted.not_linux) == (*started, "")
        return started

    def run(self, boots):
        """Power on, and off again when this many kernels have begun."""
        self._make_disk()
        self._store_variables()
        found, start = [], 0
        with qemu.running(self._disk, self._variables) as machine:
            for _ in range(boots):
                seen = machine.wait_for(f"{BANNER}|{FIRMWARE_MENU}|{STUCK}", start=start)
                start += seen.end()
                options = re.sub(r"(BOOT_IMAGE|initrd)=\S+ ?", "", seen[2] or "").strip()
                found.append(Started(seen[1] or seen[0], options))
            self.serial = machine.serial()
        self._take_back()
        return found

    def _make_disk(self):
        with self._disk.open("wb") as file:
            file.truncate((2 + ESP_MIB + ROOT_MIB) << 20)
        partitions = (f"--new=1:1M:+{ESP_MIB}M", "--typecode=1:ef00", f"--new=2:0:+{ROOT_MIB}M")
        qemu.tool("sgdisk", *partitions, self._disk)
        serial = ESP_UUID.replace("-", "")
        qemu.tool("mkfs.vfat", "-F", "16", "-s", "4", "-i", serial, "--offset=2048", self._disk, str(ESP_MIB << 10))
        qemu.tool("mcopy", "-s", "-i", f"{self._disk}@@1M", *self.at("/boot/efi").iterdir(), "::")
        content = self._disk.with_name("content")
        shutil.rmtree(content, ignore_errors=True)
        inner = content / "boot" if self.partition == "/" else content
        shutil.copytree(self.at("/boot"), inner, symlinks=True, ignore=shutil.ignore_patterns("efi"))
        options = f"-q -t ext4 -b 4096 -U {ROOT_UUID} -E offset={(1 + ESP_MIB) << 20},nodiscard"
        qemu.tool("mke2fs", *options.split(), "-d", content, self._disk, f"{ROOT_MIB}M")

    def _store_variables(self):
        store = edk2.Edk2VarStore(str(self._variables))
        listed = store.get_varlist()
        for name in KEPT:
            listed.pop(name, None)
            if data := efi.read(name, efi.LOADER):
                listed[name] = efivar.EfiVar(name, guid=efi.LOADER, attr=7, data=data)
        store.write_varstore(str(self._variables), listed)

    def _take_back(self):
        listed = edk2.Edk2VarStore(str(self._variables)).get_varlist()
        for name in KEPT:
            self.at(f"{efi.FOLDER}/{name}-{efi.LOADER}").unlink(missing_ok=True)
            if name in listed:
                self.variable(name, listed[name].data)
        shutil.rmtree(self.at("/boot/efi"))
        self.at("/boot/efi").mkdir()
        qemu.tool("mcopy", "-s", "-i", f"{self._disk}@@1M", "::*", self.at("/boot/efi"))
        for file in self.at("/boot").glob("grub/*env"):
            dump = f"dump /{file.relative_to(self.at(self.partition))} {file}"
            qemu.tool("debugfs", "-R", dump, f"{self._disk}?offset={(1 + ESP_MIB) << 20}")
