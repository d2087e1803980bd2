"""Stand-in for `nvidia-container-runtime-hook prestart`, which Docker runs for --gpus.

After cmd/nvidia-container-runtime-hook of NVIDIA/nvidia-container-toolkit and src/nvc_mount.c of
NVIDIA/libnvidia-container: it gets the container's state on stdin, and works on a container that exists already,
from inside its mount namespace. It opens the devices' cgroup behind the engine's back.
"""

from __future__ import annotations

import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

from . import cdi


def main() -> None:
    state = json.load(sys.stdin)
    container = json.loads(Path(state["bundle"], "config.json").read_text())
    environment = dict(entry.split("=", 1) for entry in container["process"].get("env", []))
    wanted = environment.get("NVIDIA_VISIBLE_DEVICES", "void")
    if wanted == "void":
        return
    spec, root = cdi.spec("nvidia.com/gpu"), Path(state["bundle"], container["root"]["path"])
    edits = [each["containerEdits"] for each in spec["devices"] if each["name"] in wanted.split(",")]
    nodes = [node for each in (spec["containerEdits"], *edits) for node in each["deviceNodes"]]
    if group := re.search(r":devices:(.*)", Path(f"/proc/{state['pid']}/cgroup").read_text()):
        for node in nodes:
            Path(f"/sys/fs/cgroup/devices{group[1]}/devices.allow").write_text(f"c {node['major']}:{node['minor']} rw")
    os.setns(os.open(f"/proc/{state['pid']}/ns/mnt", os.O_RDONLY), os.CLONE_NEWNS)  # type: ignore[attr-defined, unused-ignore]
    for node in nodes:
        os.mknod(f"{root}{node['path']}", stat.S_IFCHR | 0o666, os.makedev(node["major"], node["minor"]))
    for mount in spec["containerEdits"]["mounts"]:
        target = Path(f"{root}{mount['containerPath']}")
        target.parent.mkdir(parents=True, exist_ok=True)
        (target.mkdir if os.path.isdir(mount["hostPath"]) else target.touch)(exist_ok=True)
        subprocess.run(["/usr/bin/mount", "--rbind", "-o", "ro", mount["hostPath"], target], check=True)


if __name__ == "__main__":
    main()
