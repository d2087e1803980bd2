"""Which boot loader the firmware will start."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ...basics.findings import quote
from . import disk, efi, grub, systemd_boot
from .entry import GRUB, SYSTEMD_BOOT

LEADS_TO_GRUB = re.compile(r"(grub|shim|boot)[^/]*\.efi$", re.IGNORECASE)


@dataclass(frozen=True)
class Loader:
    name: str
    config: str = ""
    """The file that GRUB reads first."""
    doubt: str = ""


def detect() -> Loader:
    """Take the loader of this boot, unless the firmware has been told to start another."""
    current = next(iter(efi.options("BootCurrent")), None)
    upcoming = _upcoming(current)
    program, info = upcoming.file if upcoming else "", efi.loader_text("LoaderInfo")
    is_same = not upcoming or not current or upcoming == current or bool(program and _line(upcoming) == _line(current))
    doubt = ""
    if disk.value("/sys/kernel/kexec_loaded") == "1":
        doubt = "A kernel is loaded for kexec, so a reboot may bypass the boot loader."
    if (upcoming and SYSTEMD_BOOT in _line(upcoming)) or (is_same and info.startswith(SYSTEMD_BOOT)):
        boot = systemd_boot.predict()
        if not (boot.not_linux and re.search(r"/(grub|shim)[^/]*$", boot.image, re.IGNORECASE)):
            return Loader(SYSTEMD_BOOT, doubt=doubt)
        program = boot.image[len(disk.esp()) :]
    elif upcoming and not LEADS_TO_GRUB.match(os.path.basename(program)) and (program or not is_same):
        doubt = f"The firmware starts {quote(upcoming.title)} next, which is neither GRUB nor systemd-boot."
    elif is_same and re.search(r"(^| )initrd=", disk.value("/proc/cmdline")):
        doubt = "The running kernel was started by another loader than GRUB or systemd-boot, perhaps from the network."
    if config := grub.find_config(program):
        return Loader(GRUB, config, doubt)
    if systemd_boot.is_installed():
        return Loader(SYSTEMD_BOOT, doubt=doubt or "systemd-boot is installed, but did not start the running kernel.")
    return Loader("", doubt="Neither GRUB's menu nor systemd-boot was found.")


def _upcoming(current: efi.Option | None) -> efi.Option | None:
    if once := efi.options("BootNext"):
        return once[0]
    # The network and other disks often come first. They have let this boot through, and are taken to do so again.
    esp = disk.esp()
    for option in efi.options("BootOrder"):
        if option == current or (option.active and option.file and esp and disk.at(esp + option.file).is_file()):
            return option
    return current


def _line(option: efi.Option) -> str:
    return f"{option.file} {option.arguments}".lower()
