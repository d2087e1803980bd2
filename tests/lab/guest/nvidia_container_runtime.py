"""Stand-in for `nvidia-container-runtime create`: injects the GPUs that the container names, logs, and becomes runc."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

from . import cdi, runtime_config

LOG = Path("/var/log/nvidia-container-runtime.log")


def inject(container: dict[str, Any], names: list[str]) -> None:
    spec = cdi.spec("runtime.nvidia.com/gpu")
    edits = [spec["containerEdits"], *(each["containerEdits"] for each in spec["devices"] if each["name"] in names)]
    for edit in edits:
        for node in edit["deviceNodes"]:
            device = {"type": "c", "major": node["major"], "minor": node["minor"]}
            container["linux"].setdefault("devices", []).append({**device, "path": node["path"]})
            container["linux"]["resources"]["devices"].append({**device, "allow": True, "access": "rwm"})
        for mount in edit.get("mounts", []):
            container["mounts"].append(
                {"source": mount["hostPath"], "destination": mount["containerPath"], "options": mount["options"]}
            )


def main(arguments: list[str]) -> None:
    config = Path(arguments[arguments.index("--bundle") + 1], "config.json")
    container = json.loads(config.read_text())
    environment = dict(entry.split("=", 1) for entry in container["process"].get("env", []))
    wanted = environment.get("NVIDIA_VISIBLE_DEVICES", "void")
    privileged = "CAP_SYS_ADMIN" in container["process"].get("capabilities", {}).get("bounding", [])
    if wanted != "void" and (privileged or runtime_config.read()[runtime_config.TRUST_VARIABLE]):
        inject(container, wanted.split(","))
        config.write_text(json.dumps(container))
    with LOG.open("a") as log:
        log.write(f"create {container.get('annotations', {}).get('io.kubernetes.cri.sandbox-name')}\n")
    os.execvp("runc", ["runc", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
