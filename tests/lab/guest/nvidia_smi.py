"""Stand-in for nvidia-smi: follows the simulated GPUs, the installed library and the loaded module."""

from __future__ import annotations

import os
import signal
import sys
import time
from pathlib import Path

from . import kernel, smi_report, smi_reset, smi_settings
from .machine import Gpu, Machine

LIBRARIES = Path(f"/usr/lib/{os.uname().machine}-linux-gnu")
NO_DRIVER = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
    "Make sure that the latest NVIDIA driver is installed and running.\n"
)


def library() -> Path | None:
    return next(LIBRARIES.glob("libnvidia-ml.so.*.*"), None)


def initialise() -> tuple[int, str]:
    """Return NVML's start-up status, with its message or, on success, the driver version."""
    path, loaded = library(), kernel.loaded_version()
    if not path:
        return 12, "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."
    if not loaded:
        return 9, NO_DRIVER
    version = path.name.removeprefix("libnvidia-ml.so.")
    if version != loaded:
        short = ".".join(version.split(".")[:2])
        return 18, f"Failed to initialize NVML: Driver/library version mismatch\nNVML library version: {short}"
    return 0, version


def change(machine: Machine, gpus: dict[int, Gpu], arguments: list[str]) -> int:
    ids = arguments[arguments.index("-i") + 1].lower().split(",") if "-i" in arguments else None
    names = {
        minor: {str(at), gpu.uuid.lower(), gpu.address, gpu.bus_id.lower()}
        for at, (minor, gpu) in enumerate(gpus.items())
    }
    if ids and not all(any(each in known for known in names.values()) for each in ids):
        print("No devices were found")
        return 6
    if os.geteuid():
        print("Insufficient Permissions")
        return 4
    chosen = {minor: gpu for minor, gpu in gpus.items() if ids is None or names[minor] & {*ids}}
    if smi_reset.is_asked_for(arguments):
        return smi_reset.main(machine, chosen)
    return smi_settings.main(list(chosen.values()), arguments)


def main(arguments: list[str]) -> int:
    status, answer = initialise()
    if status:
        print(answer)
        return status
    machine = Machine.load()
    if machine.has("smi_hangs"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(3600)
    # In a container only the injected device nodes exist.
    gpus = {
        minor: gpu
        for minor, gpu in kernel.offered_gpus(machine).items()
        if os.path.exists(f"/dev/nvidia{minor}") and not machine.has("gpu_off_pci", gpu)
    }
    for minor, gpu in list(gpus.items()):
        if machine.has("gpu_lost", gpu):
            print(f"Unable to determine the device handle for GPU{minor}: {gpu.address.upper()}: Unknown Error")
            del gpus[minor]
    if not gpus:
        print("No devices were found")
        return 6
    if smi_reset.is_asked_for(arguments) or smi_settings.is_asked_for(arguments):
        return change(machine, gpus, arguments)
    if arguments == ["-L"]:
        for index, gpu in enumerate(gpus.values()):
            print(f"GPU {index}: {gpu.name} (UUID: {gpu.uuid})")
            for at, (profile, name) in enumerate(smi_settings.instances(gpu)):
                print(f"  MIG {profile:<11} Device {at:>2}: (UUID: {name})")
    elif sorted(arguments) == ["-q", "-x"]:
        print(smi_report.xml(machine, gpus, answer))
    elif arguments == ["--query-gpu=pci.bus_id,inforom.checksum_validation", "--format=csv,noheader"]:
        if answer < "590":
            print('Field "inforom.checksum_validation" is not a valid field to query.')
            return 2
        for gpu in gpus.values():
            print(f"{gpu.bus_id}, {'invalid' if machine.has('inforom_corrupt', gpu) else 'valid'}")
    elif arguments == ["-q"]:
        print(smi_report.text(machine, gpus))
    elif arguments in (["nvlink", "-s"], ["nvlink", "-e"]):
        print(smi_report.nvlink(machine, gpus, errors=arguments[1] == "-e"), end="")
    elif arguments:
        print("Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.")
        return 2
    else:
        print(smi_report.table(gpus, answer))
        # Only the plain command is known to report this.
        corrupt = [gpu for gpu in gpus.values() if machine.has("inforom_corrupt", gpu)]
        for gpu in corrupt:
            print(f"WARNING: infoROM is corrupted at gpu {gpu.address.upper()}")
        return 14 if corrupt else 0
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
