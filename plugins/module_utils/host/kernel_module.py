"""The nvidia kernel module: the one that is loaded, and the ones on disk."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..basics import commands
from ..basics.files import read_value

OPEN, PROPRIETARY = "open", "proprietary"
# Debian's own packages rename the module, and load it through an alias.
NAMES = ("nvidia", "nvidia-current", "nvidia-current-open", "nvidia-tesla-535", "nvidia-tesla-470")


@dataclass(frozen=True)
class Module:
    version: str
    flavour: str
    signer: str = ""
    path: str = ""


def loaded() -> Module | None:
    return parse_banner(read_value("/proc/driver/nvidia/version"))


def parse_banner(text: str) -> Module | None:
    found = re.search(r"NVRM version: NVIDIA UNIX (Open )?.*?\s(\d{3}(?:\.\d+){1,2})\s", text + "\n")
    return Module(found[2], OPEN if found[1] else PROPRIETARY) if found else None


def on_disk(kernel: str) -> Module | None:
    for name in NAMES:
        result = commands.run(["modinfo", "-k", kernel, name])
        fields = dict(re.findall(r"^(\w+):[ \t]+(.*)$", result.stdout, re.MULTILINE))
        if "version" in fields:
            flavour = OPEN if "MIT" in fields.get("license", "") else PROPRIETARY
            return Module(fields["version"], flavour, fields.get("signer", ""), fields.get("filename", ""))
    return None
