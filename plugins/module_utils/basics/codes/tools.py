"""Findings of DCGM's diagnostic and of nccl-tests."""

from __future__ import annotations

from .entry import HARDWARE, fatal, warning

TOOLS = {
    "dcgm_failed": fatal(
        "DCGM's diagnostic says that a GPU must be isolated or reset.",
        "Power-cycle the host and verify it again. If the failure comes back, ask the vendor for the field diagnostic.",
        HARDWARE,
    ),
    "dcgm_suspect": warning(
        "A test of DCGM's diagnostic failed, but DCGM does not ask for the GPU to be taken out of service.",
        "Verify the host again. If the failure comes back, check the part that DCGM names.",
        HARDWARE,
    ),
    "dcgm_setup": warning(
        "A test of DCGM's diagnostic failed because of a setting or of software. That says nothing of the hardware.",
        "Correct what DCGM names, and verify the host again.",
    ),
    "dcgm_skipped": warning(
        "DCGM left out tests or GPUs, so they have not passed.",
        "DCGM skips tests on a model that it does not know. Upgrade it, or rely on the CUDA probe.",
    ),
    "dcgm_engine_conflict": warning(
        "DCGM's diagnostic was not started, since two DCGM engines on one host can deadlock the driver.",
        "Stop the other engine while the host is verified, or have its program use the host's nvidia-dcgm service.",
    ),
    "nccl_wrong_result": fatal(
        "An all-reduce between the host's GPUs gave wrong values.",
        "Keep the host out of service, and check its GPUs and the links between them.",
        HARDWARE,
    ),
    "tool_not_run": warning(
        "DCGM's diagnostic or nccl-tests gave no result, which neither passes nor condemns the host.",
        "Run the program on the idle host to see why.",
    ),
}
