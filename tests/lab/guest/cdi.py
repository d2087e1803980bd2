"""CDI specs for the simulated GPUs, shared by the stand-ins for nvidia-ctk, the runtime and the device plugin."""

from __future__ import annotations

import os
from typing import Any

from . import kernel, nvidia_smi
from .machine import Machine

# The stand-in nvidia-smi reads these where the real one talks to the kernel.
SIMULATION = ("/usr/lib/lab", "/etc/lab", str(kernel.STATE))
# The real generator lists those that exist, and says nothing of the others (toolkit issue 50).
CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm")


def spec(kind: str) -> dict[str, Any]:
    status, message = nvidia_smi.initialise()
    if status:
        reason = "Driver Not Loaded" if status == 9 else message
        raise SystemExit(f"failed to generate CDI spec: failed to initialize NVML: {reason}")
    gpus = kernel.offered_gpus(Machine.load())
    names = {str(index): [minor] for index, minor in enumerate(gpus)}
    names |= {gpu.uuid: [minor] for minor, gpu in gpus.items()} | {"all": list(gpus)}
    files = ("/usr/bin/nvidia-smi", str(nvidia_smi.library()), *SIMULATION)
    return {
        "cdiVersion": "0.7.0",
        "kind": kind,
        "devices": [
            {"name": name, "containerEdits": {"deviceNodes": [_node(f"/dev/nvidia{minor}") for minor in minors]}}
            for name, minors in names.items()
        ],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "deviceNodes": [_node(path) for path in CONTROL_NODES if os.path.exists(path)],
            "mounts": [{"hostPath": path, "containerPath": path, "options": ["ro", "rbind"]} for path in files],
        },
    }


def _node(path: str) -> dict[str, Any]:
    number = os.stat(path).st_rdev
    return {"path": path, "major": os.major(number), "minor": os.minor(number)}
