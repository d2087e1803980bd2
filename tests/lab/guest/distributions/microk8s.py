"""Stand-in for two of MicroK8s' daemons, after its wrappers run-containerd-with-args and run-kubelite-with-args."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from string import Template

from . import common

PLACES = {
    "SNAP": "/snap/microk8s/8511",
    "SNAP_DATA": "/var/snap/microk8s/8511",
    "SNAP_COMMON": "/var/snap/microk8s/common",
}
ARGUMENTS = Path(PLACES["SNAP_DATA"], "args")


def arguments(name: str) -> list[str]:
    return Template((ARGUMENTS / name).read_text()).substitute(PLACES).split()


def containerd() -> None:
    program = common.unpack(Path(PLACES["SNAP"], "bin"))
    common.image_store("microk8s", Path(PLACES["SNAP_COMMON"], "var/lib/containerd"))
    # On cgroup v1 the real one names the shim runc.v1, which the lab's programs lack.
    values = PLACES | {"SNAPSHOTTER": "overlayfs", "RUNTIME": "runc", "RUNTIME_TYPE": "io.containerd.runc.v2"}
    template = Template((ARGUMENTS / "containerd-template.toml").read_text())
    (ARGUMENTS / "containerd.toml").write_text(template.safe_substitute(values))
    os.execv(program, [str(program), *arguments("containerd")])


def kubelite() -> None:
    program = Path(PLACES["SNAP"], "kubelite")
    os.execv(program, [str(program), *common.kubelet(program), *arguments("kubelite")])


if __name__ == "__main__":
    {"containerd": containerd, "kubelite": kubelite}[sys.argv[1]]()
