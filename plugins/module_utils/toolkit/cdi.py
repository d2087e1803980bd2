"""NVIDIA's CDI specs on the host, and whether they describe this boot."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ..basics import commands, versions
from ..basics.files import read_value
from ..basics.findings import Finding, finding

FOLDERS = ("/etc/cdi", "/var/run/cdi")
"""In rising priority."""
HOST_SPEC = "/var/run/cdi/nvidia.yaml"
SETTINGS = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"
UVM = "/dev/nvidia-uvm"
"""Without it nvidia-smi works in a container, and CUDA does not."""
HOST_KIND = "nvidia.com/gpu"
# The first containerd release that reads each spec version, newest first.
READERS = (
    ((2, 2, 7), "1.1.0"),
    ((2, 1), "1.0.0"),
    ((1, 7, 27), "0.8.0"),
    ((1, 7, 16), "0.7.0"),
    ((1, 7, 15), "0.6.0"),
    ((1, 7), "0.5.0"),
)
# The same for the engines, from the CDI library that each release vendors.
ENGINES = {
    "dockerd": (((28, 1), "1.0.0"), ((27, 5), "0.8.0"), ((26, 1), "0.7.0"), ((25,), "0.6.0")),
    "podman": (
        ((5, 5), "1.0.0"),
        ((5, 2), "0.8.0"),
        ((5, 1), "0.7.0"),
        ((4, 9), "0.6.0"),
        ((4, 3), "0.5.0"),
        ((4, 1), "0.4.0"),
    ),
}
# Hosts have no YAML parser. Specs are machine-written, and one pattern reads both their YAML and their JSON.
PAIR = re.compile(r"\b(cdiVersion|kind|name|hostPath|path|major|minor)\"?: *[\"']?([^\"',\s}]+)")
NEXT_ITEM = re.compile(r"\n\s*- |[{}]")


@dataclass(frozen=True)
class Spec:
    path: str
    version: str
    kind: str
    devices: frozenset[str]
    files: tuple[str, ...]
    numbers: dict[str, tuple[int, int]]
    """Device nodes whose major and minor the spec fixes."""
    has_uvm: bool = False


def refreshed_path() -> str:
    """Return the file that NVIDIA's refresh unit writes."""
    overrides = re.findall(r"^NVIDIA_CTK_CDI_OUTPUT_FILE_PATH=\"?([^\"\s]+)", read_value(SETTINGS), re.MULTILINE)
    return str(overrides[-1]) if overrides else HOST_SPEC


def specs() -> list[Spec]:
    paths = [
        path for folder in FOLDERS for path in sorted(glob.glob(f"{folder}/*")) if path.endswith((".yaml", ".json"))
    ]
    return [spec for spec in map(read, paths) if spec and "nvidia.com/" in spec.kind]


def read(path: str) -> Spec | None:
    return parse(path, read_value(path))


def parse(path: str, text: str) -> Spec | None:
    whole = PAIR.findall(text)
    header = dict(whole)
    if "kind" not in header:
        return None
    items = [dict(PAIR.findall(item)) for item in NEXT_ITEM.split(text)]
    numbers = {
        each["path"]: (int(each["major"]), int(each.get("minor", 0)))
        for each in items
        if "path" in each and each.get("major", "").isdecimal() and each.get("minor", "0").isdecimal()
    }
    names = frozenset(value for key, value in whole if key == "name")
    # Some device nodes are made only on first use.
    files = tuple(value for key, value in whole if key == "hostPath" and not value.startswith("/dev/"))
    return Spec(path, header.get("cdiVersion", "0"), header["kind"], names, files, numbers, ("path", UVM) in whole)


def staleness(spec: Spec) -> str | None:
    if absent := next((path for path in spec.files if not os.path.exists(path)), None):
        return f"{spec.path} names {absent}, which does not exist."
    for path, written in spec.numbers.items():
        if (live := _numbers(path)) and live != written:
            return f"{spec.path} has {path} as {written[0]}:{written[1]}; it is {live[0]}:{live[1]}."
    return None


def newest_readable(containerd_release: str) -> str | None:
    return next((version for first, version in READERS if versions.numbers(containerd_release) >= first), None)


@cache
def release_of(engine: str) -> str | None:
    return versions.release_in(commands.run([engine, "--version"]).stdout) if commands.which(engine) else None


def newest_for(engine: str, release: str | None) -> str | None:
    return next((version for first, version in ENGINES[engine] if versions.numbers(release or "0") >= first), None)


def too_new_for(engine: str, title: str, release: str) -> Iterator[Finding]:
    readable = newest_for(engine, release)
    if readable == ENGINES[engine][0][1]:  # Later releases may read more.
        return
    for spec in specs() if readable else ():
        if spec.kind == HOST_KIND and versions.numbers(spec.version) > versions.numbers(str(readable)):
            evidence = f"{spec.path} has version {spec.version}; {title} {release} reads up to {readable}."
            yield finding("cdi_spec_too_new", evidence, remedy=f"Run site.yml; if this stays, upgrade {title}.")


def missing_links() -> list[str]:
    nodes = {path: _numbers(path) for path in sorted(glob.glob("/dev/nvidia*")) if not os.path.isdir(path)}
    return [path for path, live in nodes.items() if live and not os.path.islink(f"/dev/char/{live[0]}:{live[1]}")]


def _numbers(path: str) -> tuple[int, int] | None:
    try:
        device = os.stat(path).st_rdev
    except OSError:
        return None
    return os.major(device), os.minor(device)
