"""Findings from judging what the CUDA probe measured."""

from __future__ import annotations

from .entry import HARDWARE, fatal, warning

VERIFICATION = {
    "gpu_probe_unproven": warning(
        "The probe went wrong, but it has never been right on this model, so the mistake may be the probe's own.",
        "Verify another host of this model, or run `dcgmi diag` on this one.",
    ),
    "cuda_lost_in_change": fatal(
        "CUDA worked on this host just before the change, and does not work after it.",
        "Mend the cause that is named, or stay on the old driver and kernel.",
    ),
    "gpu_slow": warning(
        "The GPU was measured twice, and is far slower than it was or than others of its model. Where a node is "
        "tested for its own sake, this is fatal.",
        "Check its slot, cooling and power limit. If the figure is as intended, run the module gpu_verify once with "
        "accept_figures; docs/judging.md has the command.",
        HARDWARE,
    ),
    "gpu_always_slower": warning(
        "The GPU is far slower than others of its model, but has never been faster. A narrow slot does that.",
        "If the figure is as intended, run the module gpu_verify once with accept_figures; "
        "docs/judging.md has the command.",
        HARDWARE,
    ),
    "gpu_slower_after_change": warning(
        "The GPU was measured twice, and is slower than just before the change. Beyond the tolerance, this is fatal.",
        "Stay on the old driver and kernel, or allow the loss with a larger tolerance.",
    ),
    "gpu_not_verified": warning(
        "The probe did not run, or not to its end. That speaks neither for the GPUs nor against them.",
        "Verify the host again once it is idle.",
    ),
}
