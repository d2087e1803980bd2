"""What the variables ask of the container runtimes other than plain containerd."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.runtimes.interface import Request
from ...module_utils.runtimes.table import NAMES
from .variables import Settings


def are_enabled(settings: Settings) -> bool:
    """Whoever keeps the collection off containerd, or from restarting it, has to ask for the other runtimes."""
    if settings["gpu_runtime_enabled"] is not None:
        return bool(settings["gpu_runtime_enabled"])
    may_restart = settings["nvidia_containerd_restart"] or settings["gpu_runtime_restart"]
    return bool(settings["nvidia_containerd_enabled"] and may_restart)


def request_of(settings: Settings, agents: Sequence[str] = ()) -> Request:
    restart = settings["gpu_runtime_restart"]
    return Request(
        [name for name in NAMES if are_enabled(settings) and name not in settings["gpu_runtime_skip"]],
        settings["nvidia_containerd_restart"] if restart is None else restart,
        settings["gpu_runtime_set_as_default"],
        [*settings["gpu_maintenance_excused"], *agents],
        strict=bool(settings["gpu_runtime_enabled"]),
    )
