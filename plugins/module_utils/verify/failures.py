"""Naming the cause of a step that failed, and what that says about the device."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping
from typing import Any

from ..basics.findings import Finding, finding, quote
from .model import BROKEN, BUSY, FAULTED, HUNG, NOT_RUN, WRONG

UVM_DEVICE = "/dev/nvidia-uvm"
# The names are cuda.h's. Any other error means that CUDA refused a call of ours, which says nothing about the GPU.
CAUSES = {
    (BROKEN, "fabric_not_ready"): {"SYSTEM_NOT_READY": 802},
    (BROKEN, "version_mismatch"): {"SYSTEM_DRIVER_MISMATCH": 803},
    (BROKEN, "ecc_uncorrectable"): {"ECC_UNCORRECTABLE": 214},
    (BROKEN, "cuda_nvlink_error"): {"NVLINK_UNCORRECTABLE": 220},
    (BUSY, "cuda_busy"): {
        "OUT_OF_MEMORY": 2,
        "DEVICE_UNAVAILABLE": 46,
        "CONTEXT_ALREADY_IN_USE": 216,
        "MPS_MAX_CLIENTS_REACHED": 808,
        "MPS_MAX_CONNECTIONS_REACHED": 809,
    },
    (NOT_RUN, "cuda_library_shadowed"): {"STUB_LIBRARY": 34, "COMPAT_NOT_SUPPORTED_ON_DEVICE": 804},
    (NOT_RUN, "cuda_no_device"): {"NO_DEVICE": 100, "INVALID_DEVICE": 101},
    (NOT_RUN, "probe_ptx_refused"): {
        "INVALID_IMAGE": 200,
        "NO_BINARY_FOR_GPU": 209,
        "INVALID_PTX": 218,
        "JIT_COMPILER_NOT_FOUND": 221,
        "UNSUPPORTED_PTX_VERSION": 222,
        "JIT_COMPILATION_DISABLED": 223,
    },
    (HUNG, "cuda_hung"): {"LAUNCH_TIMEOUT": 702},
    (FAULTED, "cuda_fault"): {
        "NOT_INITIALIZED": 3,
        "CONTAINED": 226,
        "OPERATING_SYSTEM": 304,
        "ILLEGAL_ADDRESS": 700,
        "HARDWARE_STACK_ERROR": 714,
        "ILLEGAL_INSTRUCTION": 715,
        "MISALIGNED_ADDRESS": 716,
        "INVALID_ADDRESS_SPACE": 717,
        "INVALID_PC": 718,
        "LAUNCH_FAILED": 719,
        "UNKNOWN": 999,
    },
}
BY_STATUS = {status: cause for cause, errors in CAUSES.items() for status in errors.values()}
MISTAKES = {"answer": "cuda_wrong_answer", "memory": "cuda_memory_wrong", "copy": "cuda_copy_wrong"}
CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL, -signal.SIGABRT, -signal.SIGFPE)
DOING = {
    "start": "starting CUDA",
    "prepare": "opening the GPU",
    "answers": "checking known answers",
    "speed": "measuring the GPU's speed",
    "host_copies": "copying to and from the host",
    "memory": "testing the memory",
    "load": "loading the GPU",
    "peers": "copying to another GPU",
    "end": "closing the GPU",
}


def explain(step: str, answer: Mapping[str, Any], address: str) -> tuple[str, Finding]:
    """Return the device's outcome, and the finding."""
    outcome, code, evidence = _cause(step, answer)
    log = f" It says {quote(answer['log'])}." if answer.get("log") else ""
    return outcome, finding(code, f"{evidence}.{log}", gpu=address or None)


def _cause(step: str, answer: Mapping[str, Any]) -> tuple[str, str, str]:
    failure, text, during = answer["failure"], answer["text"], f"While the probe was {DOING[step]}"
    if failure in MISTAKES:
        return WRONG, MISTAKES[failure], text
    if failure == "library":
        return NOT_RUN, "cuda_library_missing", f"The loader says {quote(text)}"
    if failure == "hang":
        return HUNG, "cuda_hung", f"{during}, CUDA {text}"
    if failure == "death":
        outcome, code = (FAULTED, "cuda_fault") if answer["status"] in CRASHES else (NOT_RUN, "probe_failed")
        return outcome, code, f"The probe's process {text} while {DOING[step]}"
    outcome, code = BY_STATUS.get(answer["status"], (NOT_RUN, "probe_failed"))
    if outcome == FAULTED and step == "start":
        # cuInit loads the module and makes this file if it can.
        if not os.path.exists(UVM_DEVICE):
            return BROKEN, "cuda_uvm_missing", f"{text}, and {UVM_DEVICE} does not exist"
        return FAULTED, "cuda_start_failed", text
    return outcome, code, f"{during}, {text}"
