"""A tree as a disk that boots through shim and Debian's signed GRUB."""

from __future__ import annotations

import shlex
from pathlib import Path

from lab import tools

from .qemu import tool, unpacked
from .tree import ROOT_UUID, Tree

ESP_MIB, ROOT_MIB = 64, 6144
LOADERS = {
    "BOOTX64.EFI": "/usr/lib/shim/shimx64.efi.signed",
    "grubx64.efi": "/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed",
}
# What grub-install puts on the EFI system partition.
STUB = f"search.fs_uuid {ROOT_UUID} root\nset prefix=($root)/boot/grub\nconfigfile $prefix/grub.cfg\n"


def make(tree: Tree, disk: Path) -> Path:
    with disk.open("wb") as file:
        file.truncate((1 + ESP_MIB + ROOT_MIB + 1) << 20)
    tool("sgdisk", f"--new=1:1M:+{ESP_MIB}M", "--typecode=1:ef00", f"--new=2:0:+{ROOT_MIB}M", disk)
    _fill_esp(tree, disk)
    options = f"-q -t ext4 -U {ROOT_UUID} -E offset={(1 + ESP_MIB) << 20},nodiscard,assume_storage_prezeroed=1"
    mke2fs = shlex.join([*tools.environment_for(unpacked()), "mke2fs", *options.split()])
    tree.outside(f"{mke2fs} -d . {shlex.quote(str(disk))} {ROOT_MIB}M")
    return disk


def _fill_esp(tree: Tree, disk: Path) -> None:
    tool("mkfs.vfat", "-F", "16", "-s", "4", "--offset=2048", disk, str(ESP_MIB << 10))
    esp = f"{disk}@@1M"
    tool("mmd", "-i", esp, "::EFI", "::EFI/BOOT", "::EFI/debian")
    files = {f"BOOT/{name}": tree.read(path) for name, path in LOADERS.items()}
    files |= dict.fromkeys(("BOOT/grub.cfg", "debian/grub.cfg"), STUB.encode())
    for name, content in files.items():
        (copy := disk.with_suffix(".file")).write_bytes(content)
        tool("mcopy", "-i", esp, copy, f"::EFI/{name}")
