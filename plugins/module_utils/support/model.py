"""What is collected, and the limits of collecting it."""

from __future__ import annotations

from dataclasses import dataclass

from ..basics.disks import MIB

BUG_REPORT = "nvidia-bug-report.log"
GPU_REPORT = "nvidia-smi/query.xml"


@dataclass(frozen=True)
class Gap:
    """Something that was not collected, or only in part."""

    name: str
    reason: str


@dataclass(frozen=True)
class Item:
    name: str
    text: str = ""
    problem: str = ""
    """Why the text is missing or is not whole."""


@dataclass(frozen=True)
class Limits:
    size: int
    """Bytes, after compression."""
    seconds: float

    @property
    def longest_log(self) -> int:
        """Bytes, before compression."""
        return min(self.size // 2, 16 * MIB)
