"""`nvidia-smi --gpu-reset`, after nvidia-smi's manual. The messages and the status 255 are those in
NVIDIA/NVSentinel's report of a reset that failed under persistence mode."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from . import cures, kernel, smi_settings
from .machine import Gpu, Machine
from .smi_report import PERSISTENT

RESETS = Path("/var/lib/lab/resets")
IN_USE = (
    "\n{count} currently being used by one or more other processes (e.g. Fabric Manager, CUDA application, graphics "
    "application such as an X server, or a monitoring application such as another instance of nvidia-smi). Please "
    "first kill all processes using this device and all compute applications running in the system."
)


def is_asked_for(arguments: list[str]) -> bool:
    return "-r" in arguments or "--gpu-reset" in arguments


def main(machine: Machine, gpus: dict[int, Gpu]) -> int:
    held = _open_files()
    if busy := [gpu for minor, gpu in gpus.items() if _is_persistent(gpu) or f"/dev/nvidia{minor}" in held]:
        print("The following GPUs could not be reset:")
        print("\n".join(f"  GPU {gpu.bus_id}: In use by another client" for gpu in busy))
        print(IN_USE.format(count="1 device is" if len(busy) == 1 else f"{len(busy)} devices are"))
        return 255
    if any(machine.has("reset_hangs", gpu) for gpu in gpus.values()):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(3600)
    for gpu in gpus.values():
        with RESETS.open("a") as lines:
            lines.write(f"{gpu.address}\n")
        smi_settings.start(gpu)
        print(f"GPU {gpu.bus_id} was successfully reset.")
    for line in cures.apply(machine, cures.RESET, [gpu.address for gpu in gpus.values()]):
        kernel.log(line)
    print("All done.")
    return 0


def _is_persistent(gpu: Gpu) -> bool:
    return bool(smi_settings.of(gpu).get("persistence", "Enabled" if PERSISTENT.exists() else "") == "Enabled")


def _open_files() -> set[str]:
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    found.add(os.readlink(descriptor))
    return found
