"""Findings from a host's own repairs, and from its GPUs' history."""

from __future__ import annotations

from .entry import HARDWARE, REBOOT, fatal, warning

GPU_HISTORY = {
    "repair_refused": fatal(
        "A GPU is not reset, and its services are not restarted, while a job holds any GPU of the host.",
        "Let the jobs end; the next run goes on.",
    ),
    "service_restart_failed": fatal(
        "A repair could not start a service again.", "Fix the cause that is quoted, and start the service."
    ),
    "gpu_reset_failed": fatal(
        "The GPU was not reset. That is common with a GPU that hangs, or that something still holds.",
        "Drain the host and reboot it.",
        REBOOT,
    ),
    "gpu_repeat_offender": warning(
        "This GPU has failed again and again, although it may work now.",
        "Run support_bundle.yml on the host, and ask the vendor for a replacement.",
        HARDWARE,
    ),
    "gpu_replaced": warning(
        "This GPU is new to the host, and no test has shown yet that it computes rightly.",
        "Run verify.yml on the host.",
        HARDWARE,
    ),
    "gpu_returned": warning(
        "This GPU has failed before, and was taken out of this host or another.",
        "Ask whether it was repaired, and run verify.yml on the host with the level burn-in.",
        HARDWARE,
    ),
}
