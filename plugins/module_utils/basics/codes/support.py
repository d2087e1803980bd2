"""Findings about evidence and support bundles."""

from __future__ import annotations

from .entry import warning

SUPPORT = {
    "evidence_not_saved": warning(
        "The evidence could not be saved whole before the repair. The repair does not wait for it any longer.",
        "Mend the cause that is named. support_bundle.yml still collects what was saved, and the previous boot's logs.",
    ),
}
