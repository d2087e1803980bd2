"""Findings about evidence and support bundles."""

from __future__ import annotations

from .entry import fatal, warning

SUPPORT = {
    "evidence_not_saved": warning(
        "The evidence could not be saved whole before the repair. The repair does not wait for it any longer.",
        "Mend the cause that is named. support_bundle.yml still collects what was saved, and the previous boot's logs.",
    ),
    "bundle_not_written": fatal(
        "The support bundle cannot be written on the controller.",
        "Set gpu_health_report_dir to a folder that you can write to, and that has room.",
    ),
}
