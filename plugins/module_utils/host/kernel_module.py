"""The nvidia kernel module: the one that is loaded, and the ones on disk."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import quote

OPEN, PROPRIETARY = "open", "proprietary"
# Debian's own packages rename the module, and load it through an alias.
NAMES = ("nvidia", "nvidia-current", "nvidia-current-open", "nvidia-tesla-535", "nvidia-tesla-470")
TREES = "/lib/modules"
BUILD_ERROR = re.compile(r"^.*(?:\berror: |\bERROR: |\*\*\* |: not found|No space left).*$", re.MULTILINE)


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
    return next(filter(None, (_describe("-k", kernel, name) for name in NAMES)), None)


def in_file(path: str) -> Module | None:
    return _describe(path)


def name_of(path: str) -> str:
    """Return the name by which modprobe knows a module's file, or "" for any other file."""
    found = re.search(r"([^/]+)\.ko(\.\w+)?$", path)
    return found[1].replace("-", "_") if found else ""


def files_of(kernel: str) -> list[str]:
    """Return the paths of all of a kernel's modules."""
    folder = f"{TREES}/{kernel}"
    lines = read_value(f"{folder}/modules.dep").splitlines()
    return [os.path.join(folder, line.partition(":")[0]) for line in lines]


def _describe(*arguments: str) -> Module | None:
    fields = dict(re.findall(r"^(\w+):[ \t]+(.*)$", commands.run(["modinfo", *arguments]).stdout, re.MULTILINE))
    if "version" not in fields:
        return None
    flavour = OPEN if "MIT" in fields.get("license", "") else PROPRIETARY
    return Module(fields["version"], flavour, fields.get("signer", ""), fields.get("filename", ""))


def build_error(version: str = "*") -> str:
    """Quote the first real error of a DKMS build, or return "". Only a failed build leaves its log in this place."""
    logs = glob.glob(f"/var/lib/dkms/nvidia*/{version}/build/make.log")
    errors = (found[0] for log in logs if (found := BUILD_ERROR.search(read_value(log))))
    return next((f"The first error in the DKMS log is {quote(error)}." for error in errors), "")


def library_version() -> str | None:
    # The loader's own choice comes first: images keep the driver in folders of their own, such as /usr/local/nvidia.
    cache = commands.run(["ldconfig", "-p"]).stdout
    known = re.findall(r"libnvidia-ml\.so\.1 \(.*(?:x86-64|AArch64).*\) => (.+)", cache)
    folders = (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib")
    targets = map(os.path.realpath, [*known, *(f"{folder}/libnvidia-ml.so.1" for folder in folders)])
    return next((found[1] for each in targets if (found := re.search(r"\.so\.(\d{3}\.[\d.]+)$", each))), None)
