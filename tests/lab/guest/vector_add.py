"""Stand-in for the CUDA sample that the Operator's validator runs."""

from __future__ import annotations

import sys

from . import nvidia_smi
from .machine import Machine


def cuda_error() -> str | None:
    machine = Machine.load()
    status, version = nvidia_smi.initialise()
    if status:
        return "CUDA driver version is insufficient for CUDA runtime version"
    if machine.has_with("cuda_fails", version):
        return "unknown error"
    if machine.switches and machine.has("fabric_down"):
        return "system not yet initialized"
    if machine.has("reset_required"):
        return "CUDA-capable device(s) is/are busy or unavailable"
    return None


if __name__ == "__main__":
    print("[Vector addition of 50000 elements]")  # Buffered, so it follows the error in a pod's log.
    if error := cuda_error():
        sys.exit(f"Failed to allocate device vector A (error code {error})!")
    print("Test PASSED\nDone")
