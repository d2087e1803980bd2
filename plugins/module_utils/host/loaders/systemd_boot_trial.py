"""A trial boot with systemd-boot: its default and one-shot variables, and one entry file."""

from __future__ import annotations

import os
import re

from ...basics import files
from . import disk, efi, systemd_boot
from .systemd_boot import DEFAULT, LAST_BOOTED, ONE_SHOT, SAVED, Entry
from .trial import TRIAL_OPTIONS, impossible, keep_command_line

TRIAL = "baremetal-gpu-trial.conf"
HOLD = "loader/baremetal-gpu.hold"
"""On the ESP while a kernel is held. It keeps the variables as the user had them."""
COPIED = ("linux", "efi", "uki", "initrd", "devicetree", "devicetree-overlay")


class SystemdBootTrial:
    def __init__(self) -> None:
        self._menu = [entry for entry in systemd_boot.entries() if entry.id != TRIAL]

    def check(self, kernel: str) -> None:
        mount = disk.mount_of(efi.FOLDER)
        if not mount or mount.type != "efivarfs" or mount.read_only:
            raise impossible(f"systemd-boot is steered by EFI variables, and {efi.FOLDER} takes no writes.")
        self._trial_entry(kernel)

    def hold(self, kernel: str) -> None:
        entry = self._entry(kernel)
        if _remembered() is None:
            kept = "".join(f"{name} {efi.loader_text(name)}\n" for name in (DEFAULT, LAST_BOOTED))
            files.replace(disk.at(_hold_file()), kept)
        efi.set_loader_text(DEFAULT, entry.id)

    def arm(self, kernel: str) -> None:
        if _remembered() is None:
            raise impossible(f"No kernel is held as the default, so a failure of {kernel} could not be undone.")
        path, text = self._trial_entry(kernel)
        keep_command_line()
        disarm()
        files.replace(disk.at(path), text)
        efi.set_loader_text(ONE_SHOT, TRIAL)

    def accept(self, kernel: str) -> None:
        disarm()
        entry, remembered = self._entry(kernel), _remembered()
        default = efi.loader_text(DEFAULT) if remembered is None else remembered.get(DEFAULT, "")
        configured = systemd_boot.settings().get("default", "")
        if (default or configured).lower() == SAVED:
            efi.set_loader_text(LAST_BOOTED, entry.id)
        usual = systemd_boot.choose(self._menu, default)
        if not usual or not usual.boot.starts(kernel):
            if configured and not default:
                path = systemd_boot.loader_conf()
                text = re.sub(r"(?m)^[ \t]*default[ \t].*", lambda _line: f"default {entry.id}", disk.read(path) or "")
                files.replace(disk.at(path), text)
            else:
                default = entry.id
        efi.set_loader_text(DEFAULT, default)
        files.replace(disk.at(_hold_file()), None)

    def _trial_entry(self, kernel: str) -> tuple[str, str]:
        entry = self._entry(kernel)
        if entry.boot.initrds is None and efi.read("SecureBoot") == b"\1":
            raise impossible(f"Under Secure Boot, panic= cannot be added to the UKI {entry.boot.image}.")
        lines = [("title", f"Linux {kernel}, on trial"), ("version", kernel)]
        lines += [line for line in entry.lines if line[0] in COPIED]
        lines.append(("options", f"{entry.boot.options} {TRIAL_OPTIONS}".strip()))
        return f"{entry.partition}/loader/entries/{TRIAL}", "".join(f"{key} {value}\n" for key, value in lines)

    def _entry(self, kernel: str) -> Entry:
        usual = systemd_boot.choose(self._menu, efi.loader_text(DEFAULT))
        for entry in filter(None, (usual, *self._menu)):
            if entry.boot.starts(kernel) and not entry.boot.is_recovery:
                return entry
        raise impossible(f"systemd-boot has no entry that starts kernel {kernel}.")


def disarm() -> None:
    if efi.loader_text(ONE_SHOT) == TRIAL:
        efi.set_loader_text(ONE_SHOT, "")
    for place in disk.ESP_PLACES:
        if os.path.exists(path := disk.at(f"{place}/loader/entries/{TRIAL}")):
            files.replace(path, None)


def release() -> None:
    disarm()
    if (remembered := _remembered()) is not None:
        for name in (LAST_BOOTED, DEFAULT):  # While DEFAULT names an entry, each boot deletes LAST_BOOTED.
            efi.set_loader_text(name, remembered.get(name, ""))
        files.replace(disk.at(_hold_file()), None)


def _hold_file() -> str:
    return f"{disk.esp() or '/boot'}/{HOLD}"


def _remembered() -> dict[str, str] | None:
    text = disk.read(_hold_file())
    return None if text is None else dict(systemd_boot.key_values(text))
