"""Reading and writing apt's and dpkg's text formats."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ..basics.files import MANAGED
from .model import Build, Installed, Transaction

STATUS_FORMAT = "${Package} ${Architecture} ${Version} ${db:Status-Abbrev}\n"
SECOND_ARCHITECTURE = {"amd64": "i386"}


def stanzas(text: str) -> Iterator[dict[str, str]]:
    for block in re.split(r"\n\s*\n", re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE)):
        fields = re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", block, re.MULTILINE)
        if fields:
            yield {name.lower(): " ".join(value.split()) for name, value in fields}


def builds(index: str, architecture: str) -> list[Build]:
    return [
        Build(
            qualified(each["package"], each["architecture"], architecture),
            each["version"],
            each.get("depends", ""),
            each.get("section", ""),
        )
        for each in stanzas(index)
        if each.get("architecture") in ("all", architecture, SECOND_ARCHITECTURE.get(architecture, architecture))
        and {"package", "version"} <= each.keys()
    ]


def qualified(name: str, built_for: str, architecture: str) -> str:
    """Name a package as apt does."""
    return name if built_for in ("", "all", architecture) else f"{name}:{built_for}"


def nvidia_stanzas(index: str) -> str:
    """Cut a distribution's index, which has tens of thousands of packages, down to NVIDIA's."""
    return "\n".join(
        re.findall(r"^Package: \S*(?:nvidia|cuda|nvcuvid|nvlsm|libnvoptix).*\n(?:.+\n?)*", index, re.MULTILINE)
    )


def installed(listing: str, architecture: str) -> dict[str, Installed]:
    rows = [line.split() for line in listing.splitlines()]
    return {
        qualified(name, built_for, architecture): Installed(
            version, complete=status[1:] in ("i", "t", "W"), held=status[0] == "h"
        )
        for name, built_for, version, status in (row for row in rows if len(row) == 4)
        if status[1] not in "nc"
    }


def transaction(simulation: str) -> Transaction:
    return Transaction(
        dict(re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", simulation, re.MULTILINE)),
        re.findall(r"^(?:Remv|Purg) (\S+)", simulation, re.MULTILINE),
    )


def errors(output: str) -> str:
    """Keep the lines of apt's and dpkg's output that say what went wrong."""
    failures = r"^(?:E: |Err|dpkg: (?:error|dependency)|W: (?:Failed|GPG|OpenPGP)).*(?:\n .*)*"
    telling = rf"{failures}|^ .*(?:Depends|Conflicts|Breaks): .*"
    return "\n".join(re.findall(telling, output, re.MULTILINE)) or output[-500:]


def about(output: str, url: str) -> str:
    """Keep the messages of `apt-get update` that name a repository, or all of them if none does."""
    messages = re.findall(r"^\S.*(?:\n .*)*", output, re.MULTILINE)
    return "\n".join(each for each in messages if bare_url(url) in each) or output


def preferences(pins: Mapping[str, str]) -> str:
    # Above 1000 a pin also wins over a newer version that is already installed.
    by_version = {version: sorted(name for name in pins if pins[name] == version) for version in sorted(pins.values())}
    return MANAGED + "\n".join(
        f"Package: {' '.join(names)}\nPin: version {version}\nPin-Priority: 1001\n"
        for version, names in by_version.items()
    )


def bare_url(url: str) -> str:
    return url.partition(":")[2].strip("/")
