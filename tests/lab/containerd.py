"""The containerd that lab hosts run: Debian's, or the release in the folder that LAB_CONTAINERD names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from . import tools
from .shell import LabError, run

PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
DEBIAN_SUITES = ("bookworm", "trixie")  # 1.6 and 1.7
POD_IMAGE = "lab.invalid/pod:1"
ROOT_VERSION_2 = f"""\
# Site settings.
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{POD_IMAGE}"  # preloaded
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""
ROOT_SINCE_VERSION_3 = f"""\
# Site settings.
version = {{version}}

[plugins."io.containerd.cri.v1.images".pinned_images]
  sandbox = "{POD_IMAGE}"  # preloaded
[plugins."io.containerd.cri.v1.runtime"]
  restrict_oom_score_adj = true
[plugins."io.containerd.cri.v1.runtime".cni]
  bin_dirs = ["/usr/lib/cni"]
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""


def other_releases() -> list[Path]:
    """Return the folders in LAB_CONTAINERD. Hosts run the first; the planner's tests try them all."""
    folders = [Path(name).resolve() for name in os.environ.get("LAB_CONTAINERD", "").split(":") if name]
    if missing := [str(folder / name) for folder in folders for name in PROGRAMS if not (folder / name).is_file()]:
        raise LabError(f"{missing[0]} is absent: LAB_CONTAINERD must name the bin folder of a release.")
    return folders


def other_release() -> Path | None:
    return next(iter(other_releases()), None)


def release_names() -> list[str]:
    return [*DEBIAN_SUITES, *map(str, other_releases())]


def executable(name: str) -> Path:
    if name in DEBIAN_SUITES:
        return tools.suite_package(name, "containerd") / "usr/bin/containerd"
    return Path(name, "containerd")


def mounts() -> list[str]:
    folder = other_release()
    return [f"--volume={folder / program}:/usr/bin/{program}:ro" for program in PROGRAMS] if folder else []


def root_file() -> str:
    folder = other_release()
    defaults = run(folder / "containerd", "config", "default").stdout if folder else "version = 2"
    (version,) = re.findall(r"^version = (\d+)", defaults, re.MULTILINE)
    return ROOT_VERSION_2 if version == "2" else ROOT_SINCE_VERSION_3.format(version=version)
