"""Findings of the CUDA probe."""

from __future__ import annotations

from .entry import HARDWARE, fatal, warning

SUSPECT = "If the driver or the kernel has just changed, go back to the old one. Otherwise run `dcgmi diag -r 3`."

PROBE = {
    "cuda_wrong_answer": fatal("The GPU computed a wrong answer to a sum whose answer is known.", SUSPECT, HARDWARE),
    "cuda_memory_wrong": fatal("The GPU's memory did not keep what was written to it.", SUSPECT, HARDWARE),
    "cuda_copy_wrong": fatal("Data changed while it was being copied.", SUSPECT, HARDWARE),
    "cuda_fault": fatal("The GPU or its driver failed while running the probe.", SUSPECT, HARDWARE),
    "cuda_hung": fatal(
        "A CUDA call did not return, so the driver or the GPU is stuck.",
        "Read the kernel log for lines that start with NVRM, then reboot the host.",
        HARDWARE,
    ),
    "cuda_start_failed": fatal(
        "CUDA does not start, and gives no reason.",
        "Read the kernel log for lines that start with NVRM or nvidia-uvm, then reboot the host.",
    ),
    "cuda_nvlink_error": fatal(
        "CUDA met an NVLink error that could not be corrected.",
        "Reboot the host. If it happens again, have the GPU's board checked.",
        HARDWARE,
    ),
    "cuda_uvm_missing": fatal(
        "CUDA needs the nvidia_uvm kernel module and its device file, although nvidia-smi works without them.",
        "Run `nvidia-modprobe -u -c 0` on the host, and read the kernel log if that fails.",
    ),
    "cuda_busy": warning(
        "The GPU or its memory is in use, or its compute mode forbids the probe, so it was not tested.",
        "See what `nvidia-smi` shows for processes and compute mode, and verify again when the GPU is free.",
    ),
    "cuda_library_missing": warning(
        "The driver's libcuda.so.1 is absent or incomplete, so the GPU was not tested.",
        "Install the driver's package that has the CUDA library.",
    ),
    "cuda_library_shadowed": warning(
        "A stub or cuda-compat library is found before the driver's libcuda.so.1, so the GPU was not tested.",
        "Take its folder out of /etc/ld.so.conf.d and LD_LIBRARY_PATH, and run `ldconfig`.",
    ),
    "cuda_no_device": warning(
        "CUDA is not offered the GPU, so it was not tested.",
        "Run doctor.yml. A GPU in MIG mode needs an instance before it can compute.",
    ),
    "probe_ptx_refused": warning(
        "The driver could not compile the probe's kernels, so the GPU was not tested.",
        "Check that libnvidia-ptxjitcompiler.so.1 is installed. If it is, report this as a bug of the collection.",
    ),
    "probe_failed": warning(
        "The probe could not finish, for a reason that says nothing about the GPU.",
        "Verify again. If this repeats on a healthy host, report it as a bug of the collection.",
    ),
    "probe_unwatched": warning(
        "Temperature, throttling and ECC errors were not watched for all of the time under load.",
        "Run doctor.yml, which says why nvidia-smi fails.",
    ),
    "peer_copy_failed": warning(
        "A direct copy between two GPUs failed, although each works alone.",
        "Run doctor.yml, and check the host's ACS and IOMMU settings and its NVLinks.",
    ),
    "throttled_under_load": warning(
        "The GPU lowered its clocks under load to protect itself.",
        "Check the host's cooling and power supplies.",
        HARDWARE,
    ),
    "ecc_corrected_under_load": warning(
        "The GPU's memory made errors during the test, and ECC corrected them.",
        "Nothing, if they are few. If every test adds more, plan to replace the GPU.",
        HARDWARE,
    ),
}
