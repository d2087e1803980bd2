"""Naming a run's request, so that running it again finishes the same request and repeats no reboot. Pure."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

DAY = 24 * 3600


def name(topic: str, pending: Iterable[str], served: Iterable[str], any_silent: bool, now: int) -> str:
    """Return the name that hosts still have for this topic, or a new one."""
    prefix = f"run-{hashlib.sha256(topic.encode()).hexdigest()[:8]}-"

    def times(batches: Iterable[str]) -> list[int]:
        return [int(at) for each in batches if (at := each.removeprefix(prefix)) != each and at.isdigit()]

    done = times(served)
    # The one host that is unfinished may be the one that is rebooting, and cannot say so.
    unfinished = times(pending) or [at for at in done if any_silent and now - at < DAY]
    return f"{prefix}{max(unfinished, default=max([now, *(at + 1 for at in done)]))}"
