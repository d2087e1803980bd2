"""The next boot: which kernel it will run, and whether the firmware checks signatures."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..basics import commands, versions
from ..basics.files import read_value

SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")


@dataclass
class Entry:
    """A GRUB menu entry or submenu."""

    names: list[str]
    kernel: str | None = None
    children: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class NextBoot:
    kernel: str
    """Its release, to the best of our knowledge. Never empty."""
    initrds: list[str] | None = None
    """The host's paths of the images that the entry names, whether or not they exist. None if unknown."""
    image: str = ""
    """The host's path of the kernel's file, if known."""
    options: str = ""
    """The kernel's command line."""
    loader: str = ""
    """GRUB or systemd-boot; empty if unknown."""
    doubt: str = ""
    """Why this is a guess, as a sentence."""
    not_linux: str = ""
    """The title of the default entry, if that boots no Linux of this host."""


def next_kernel(running: str) -> str:
    return next_boot(running).kernel


def next_boot(running: str) -> NextBoot:
    if commands.which("grubby"):
        chosen = commands.run(["grubby", "--default-kernel"]).stdout.strip().partition("vmlinuz-")[2]
    else:
        chosen = grub_default(read_value("/boot/grub/grub.cfg"), read_value("/boot/grub/grubenv")) or ""
    installed = [path.partition("vmlinuz-")[2] for path in glob.glob("/boot/vmlinuz-[0-9]*") if "-rescue-" not in path]
    # Other boot loaders start the newest kernel; a host that boots from the network has none on disk.
    if chosen:
        return NextBoot(chosen, loader="GRUB")
    return NextBoot(max(installed, key=versions.numbers, default=running), doubt="No boot loader's menu was found.")


def grub_default(config: str, environment: str) -> str | None:
    saved = dict(re.findall(r"^(\w+)=(.*)$", environment, re.MULTILINE))
    defaults = re.findall(r'^\s*set default="(.*)"', config, re.MULTILINE) or ["0"]
    choice = saved.get("next_entry") or defaults[-1].replace("${saved_entry}", saved.get("saved_entry", "")) or "0"
    top = entry = _menu(config)
    for step in choice.split(">"):
        matches = (each for at, each in enumerate(entry.children) if step == str(at) or step in each.names)
        entry = next(matches, top)
        if entry is top:
            break  # GRUB falls back to its first entry.
    while entry.children:
        entry = entry.children[0]
    return entry.kernel


def secure_boot() -> bool:
    try:
        return SECURE_BOOT.read_bytes()[4:] == b"\1"
    except OSError:
        return "SecureBoot enabled" in commands.run(["mokutil", "--sb-state"]).stdout


def booted_at() -> float:
    found = re.search(r"^btime (\d+)", read_value("/proc/stat"), re.MULTILINE)
    return float(found[1]) if found else 0


def _menu(config: str) -> Entry:
    open_blocks = [Entry([])]
    for line in map(str.strip, config.splitlines()):
        if line.endswith("{"):
            block = Entry([single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", line)])
            if line.startswith(("menuentry", "submenu")):
                open_blocks[-1].children.append(block)
            open_blocks.append(block)
        elif line == "}" and len(open_blocks) > 1:
            open_blocks.pop()
        elif found := re.match(r"linux\w*\s+\S*vmlinu[xz]-(\S+)", line):
            open_blocks[-1].kernel = found[1]
    return open_blocks[0]
