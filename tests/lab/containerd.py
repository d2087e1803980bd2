"""The containerd that lab hosts run: Debian's, or the release in the folder that LAB_CONTAINERD names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .shell import LabError, run

PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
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


def other_release() -> Path | None:
    name = os.environ.get("LAB_CONTAINERD")
    if not name:
        return None
    folder = Path(name).resolve()
    if missing := [program for program in PROGRAMS if not (folder / program).is_file()]:
        raise LabError(f"LAB_CONTAINERD={name} lacks {', '.join(missing)}: name the bin folder of a release.")
    return folder


def mounts() -> list[str]:
    folder = other_release()
    return [f"--volume={folder / program}:/usr/bin/{program}:ro" for program in PROGRAMS] if folder else []


def root_file() -> str:
    folder = other_release()
    defaults = run(folder / "containerd", "config", "default").stdout if folder else "version = 2"
    (version,) = re.findall(r"^version = (\d+)", defaults, re.MULTILINE)
    return ROOT_VERSION_2 if version == "2" else ROOT_SINCE_VERSION_3.format(version=version)
