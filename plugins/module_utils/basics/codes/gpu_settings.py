"""Findings about the GPUs' power limits, clocks and modes."""

from __future__ import annotations

from .entry import REBOOT, fatal, warning

GPU_SETTINGS = {
    "gpu_setting_unsupported": fatal(
        "A GPU cannot have what is declared for it, so no GPU was changed.",
        "Correct the value, or give each model its own, as in {H100: 300, T4: 60}.",
    ),
    "gpu_setting_failed": fatal(
        "The driver did not take a setting.",
        "Fix what is quoted, or take the setting out of the declaration for this GPU.",
    ),
    "gpu_setting_drift": warning(
        "A GPU does not have the settings that the host keeps for it.",
        "Run site.yml, and rollout.yml for what that stages. If it recurs, look for another program that sets it.",
    ),
    "gpu_setting_pending": warning(
        "The GPU has been told its new mode, which takes effect at its next reset.",
        "Run rollout.yml or reboot.yml.",
        REBOOT,
    ),
}
