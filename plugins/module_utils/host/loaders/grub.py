"""What GRUB will boot."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from ...basics.findings import quote
from . import disk, efi
from .entry import GRUB, NextBoot
from .grub_run import Run
from .grub_script import Unreadable

CONFIGS = ("/boot/grub/grub.cfg", "/boot/grub2/grub.cfg")
MOST_RUNS = 32


def find_config(program: str = "") -> str:
    """Return the file that GRUB reads first, or "". `program` is what the firmware starts, on the ESP."""
    if disk.at(efi.FOLDER).is_dir() and (esp := disk.esp()):
        beside = f"{esp}{os.path.dirname(program)}/grub.cfg"
        if program and disk.at(beside).is_file():
            return beside
        # Up to EL 8 the whole menu is on the ESP. Other files there only lead to /boot.
        menus = [path for path in disk.find(f"{esp}/EFI/*/grub.cfg") if "/etc/grub.d/" in disk.value(path)]
        if len(menus) == 1:
            return menus[0]
    is_red_hat = disk.at("/usr/sbin/grub2-mkconfig").exists()
    return next((path for path in (CONFIGS[::-1] if is_red_hat else CONFIGS) if disk.at(path).is_file()), "")


def predict(config: str, instead: Mapping[str, str] | None = None) -> NextBoot:
    """Follow the script both ways at each test that only GRUB can make, and doubt if that matters."""
    first: NextBoot | None = None
    pending: list[dict[str, bool]] = [{}]
    for _ in range(MOST_RUNS):
        given = pending.pop()
        run = Run(config, instead or {}, given)
        try:
            boot = run.boot()
        except (Unreadable, RecursionError) as error:
            boot = NextBoot("", loader=GRUB, doubt=f"GRUB's script {run.config} cannot be followed: {error}.")
        first = first or boot
        if replace(boot, options="") != replace(first, options=""):
            doubt = f"What GRUB boots depends on {quote(list(given)[-1])}, which only GRUB can run."
            return replace(first, doubt=first.doubt or doubt)
        met = list(run.answers.items())
        pending += [{**dict(met[:at]), met[at][0]: True} for at in range(len(given), len(met))]
        if not pending:
            return first
    return replace(first or boot, doubt=f"{config} has too many tests that only GRUB can run.")
