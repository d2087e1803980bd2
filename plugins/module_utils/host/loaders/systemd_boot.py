"""What systemd-boot will boot."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cmp_to_key
from typing import Any

from ...basics.findings import quote
from . import disk, efi, images
from .entry import SYSTEMD_BOOT, NextBoot

XBOOTLDR = "bc13c2ff-59e6-4262-a352-b275fd6f7172"
ARCHITECTURES = {"x86_64": "x64", "aarch64": "aa64"}
FIRST_WITH_SORT_KEY = 251
SAVED = "@saved"
ONE_SHOT, DEFAULT, LAST_BOOTED = "LoaderEntryOneShot", "LoaderEntryDefault", "LoaderEntryLastBooted"


@dataclass(frozen=True)
class Entry:
    id: str
    boot: NextBoot
    partition: str = ""
    lines: tuple[tuple[str, str], ...] = ()
    """What an entry file for the same system says."""
    sort_key: str = ""
    machine: str = ""
    version: str = ""
    tries: tuple[int, int] | None = None
    """Those left and those made, if boots are counted."""

    @property
    def is_bad(self) -> bool:
        return self.tries is not None and self.tries[0] == 0


def is_installed() -> bool:
    esp = disk.esp() or "/boot"
    return any(disk.at(f"{esp}/{path}").exists() for path in ("EFI/systemd", "loader/loader.conf"))


def loader_conf() -> str:
    return f"{disk.esp() or '/boot'}/loader/loader.conf"


def settings() -> dict[str, str]:
    return dict(key_values(disk.read(loader_conf()) or ""))


def predict() -> NextBoot:
    entry = choose(entries(), efi.loader_text(DEFAULT), efi.loader_text(ONE_SHOT))
    lack = "has no entry whose kernel exists" if disk.esp() else "keeps its entries on the ESP, which is not mounted"
    boot = entry.boot if entry else NextBoot("", doubt=f"systemd-boot {lack}.")
    if (efi.loader_text("LoaderConfigTimeout") or settings().get("timeout")) == "menu-force":
        boot = replace(boot, doubt="systemd-boot waits at its menu until someone chooses an entry.")
    if "preferred" in settings() or efi.loader_text("LoaderEntryPreferred"):
        boot = replace(boot, doubt="systemd-boot has a preferred entry, which the boot check does not follow.")
    return replace(boot, loader=SYSTEMD_BOOT)


def choose(menu: list[Entry], default: str, one_shot: str = "") -> Entry | None:
    """The first of these patterns that matches counts: the one-shot, the variable's default, loader.conf's."""
    # The loader lists the entries that it makes itself, such as Windows and the firmware's menu.
    listed = efi.read("LoaderEntries", efi.LOADER).decode("utf-16-le", errors="replace").split("\0")
    own = [Entry(name, NextBoot("", not_linux=name)) for name in listed if name.startswith("auto-")]
    for pattern in (one_shot, default, settings().get("default", "")):
        wanted = (efi.loader_text(LAST_BOOTED) if pattern.lower() == SAVED else pattern).lower()
        for entry in (*menu, *own):
            if fnmatchcase(entry.id, wanted):
                return entry
            if wanted.startswith(f"{entry.id}@"):
                doubt = f"systemd-boot starts the profile {quote(wanted)}, which the boot check does not read."
                return replace(entry, boot=replace(entry.boot, doubt=doubt))
    return menu[0] if menu else None


def entries() -> list[Entry]:
    """Return the menu, in the loader's order."""
    found: list[Entry | None] = []
    for partition in partitions():
        found += [_unified(partition, path) for path in _files(f"{partition}/EFI/Linux", ".efi")]
        found += [_described(partition, path) for path in _files(f"{partition}/loader/entries", ".conf")]
    menu = [entry for entry in found if entry]
    release = re.match(r"systemd-boot v?(\d+)", efi.loader_text("LoaderInfo"))
    if release and int(release[1]) < FIRST_WITH_SORT_KEY:
        menu = [replace(entry, sort_key="") for entry in menu]
    return sorted(menu, key=cmp_to_key(_compare))


def partitions() -> list[str]:
    esp, boot = disk.esp() or "/boot", disk.mount_of("/boot")
    is_extended = boot and boot.point == "/boot" and disk.udev_property(boot, "ID_PART_ENTRY_TYPE") == XBOOTLDR
    return [esp, "/boot"] if is_extended and esp != "/boot" else [esp]


def key_values(text: str, separator: str = r"[ \t]") -> list[tuple[str, str]]:
    found = (re.fullmatch(rf"([^#].*?){separator}+(.+)", line.strip()) for line in text.splitlines())
    return [(each[1], re.sub(r"""^(["'])(.*)\1$""", r"\2", each[2])) for each in found if each]


def compare_versions(one: str, other: str) -> int:
    """Compare by the UAPI group's Version Format Specification."""
    while True:
        one, other = (re.sub(r"^[^A-Za-z0-9~^.-]+", "", each) for each in (one, other))
        for mark in "~", "", "-", "^", ".":
            if not mark and not (one and other):
                return _order(one, other)
            if mark and mark in (one[:1], other[:1]):
                if one[:1] != other[:1]:
                    return -1 if one[:1] == mark else 1
                one, other = one[1:], other[1:]
        is_number = bool(re.match("[0-9]", one) or re.match("[0-9]", other))
        ours, theirs = (re.split("[^0-9]" if is_number else "[^A-Za-z]", each)[0] for each in (one, other))
        if order := _order(int(ours or -1), int(theirs or -1)) if is_number else _order(ours, theirs):
            return order
        one, other = one[len(ours) :], other[len(theirs) :]


def _order(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)


def _compare(one: Entry, other: Entry) -> int:
    order = _order((one.is_bad, not one.sort_key), (other.is_bad, not other.sort_key))
    if not order and one.sort_key:
        order = _order((one.sort_key, one.machine), (other.sort_key, other.machine))
        order = order or compare_versions(other.version, one.version)
    order = order or compare_versions(other.id, one.id)
    if not order and one.tries and other.tries:
        return _order((other.tries[0], one.tries[1]), (one.tries[0], other.tries[1]))
    return order


def _files(folder: str, suffix: str) -> list[str]:
    names = map(os.path.basename, disk.find(f"{folder}/[!.]*"))
    return [f"{folder}/{name}" for name in names if re.fullmatch(rf"(?!auto-).*\{suffix}", name, re.IGNORECASE)]


def _identity(path: str) -> tuple[str, tuple[int, int] | None]:
    """Split a name such as linux+2-1.conf into the id and the boot counter."""
    name = os.path.basename(path).lower()
    counted = re.fullmatch(r"(.*)\+([0-9]+)(?:-([0-9]+))?(\.\w+)", name)
    return (counted[1] + counted[4], (int(counted[2]), int(counted[3] or 0))) if counted else (name, None)


def _described(partition: str, path: str) -> Entry | None:
    def located(file: str) -> str:
        return os.path.normpath(f"{partition}/" + file.replace("\\", "/"))

    lines = key_values(disk.value(path))
    keys, (name, tries) = dict(lines), _identity(path)
    kind, file = next(((key, value) for key, value in reversed(lines) if key in ("linux", "efi", "uki")), ("", ""))
    is_foreign = keys.get("architecture", "").lower() not in ("", ARCHITECTURES.get(os.uname().machine))
    if is_foreign or not file or not disk.at(located(file)).exists():
        return None
    image, uki = located(file), images.unified(located(file))
    options = " ".join(value for key, value in lines if key == "options") or uki.get(".cmdline", "")
    initrds = None if uki else [located(value) for key, value in lines if key == "initrd"]
    kernel = images.release(image) or (keys.get("version", "") if kind == "linux" else "")
    boot = NextBoot(kernel, initrds, image, options)
    if kind == "efi" and not kernel and not uki:
        boot = NextBoot("", image=image, not_linux=keys.get("title", name))
    order = (keys.get(key, "") for key in ("sort-key", "machine-id", "version"))
    return Entry(name, boot, partition, tuple(lines), next(order), next(order), next(order), tries)


def _unified(partition: str, path: str) -> Entry | None:
    sections, (name, tries) = images.unified(path), _identity(path)
    system = dict(key_values(sections.get(".osrel", ""), "="))

    def first(*keys: str) -> str:
        return next(filter(None, map(system.get, keys)), "")

    if not first("PRETTY_NAME", "IMAGE_ID", "NAME", "ID"):
        return None
    boot = NextBoot(images.release(path), None, path, sections[".cmdline"])
    version = first("IMAGE_VERSION", "VERSION", "VERSION_ID", "BUILD_ID")
    return Entry(name, boot, partition, (("efi", path[len(partition) :]),), first("IMAGE_ID", "ID"), "", version, tries)
