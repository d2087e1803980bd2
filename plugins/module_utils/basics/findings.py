"""A finding names a cause: a stable code, the evidence and the next step."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .finding_table import FATAL, TABLE

LONGEST_QUOTE = 600


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str
    kind: str
    evidence: str
    remedy: str
    gpu: str | None = None

    @property
    def fatal(self) -> bool:
        return self.severity == FATAL

    def note(self, subject: str = "", gpu_name: str = "") -> str:
        """Word the finding as a colleague would."""
        heading = [f"{self.code} ({self.kind})", f"GPU {self.gpu}" if self.gpu else "", gpu_name]
        lines = [f"Seen: {self.evidence}", TABLE[self.code].meaning, f"Next: {self.remedy}"]
        return "\n  ".join([(f"{subject}: " if subject else "") + ", ".join(filter(None, heading)), *lines])


def finding(code: str, evidence: str, *, gpu: str | None = None, remedy: str = "", severity: str = "") -> Finding:
    entry = TABLE[code]
    return Finding(code, severity or entry.severity, entry.kind, evidence, remedy or entry.remedy, gpu)


class Refusal(Exception):
    """Work cannot go on, for the reason in `finding`."""

    def __init__(self, code: str, evidence: str, *, remedy: str = "") -> None:
        self.finding = finding(code, evidence, remedy=remedy)
        super().__init__(self.finding.note())

    @classmethod
    def of(cls, cause: Finding) -> Refusal:
        return cls(cause.code, cause.evidence, remedy=cause.remedy)


def quote(text: str) -> str:
    """Make a program's output fit on one line of evidence, without control characters."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: 4 * LONGEST_QUOTE]).split())
    return f'"{line}"' if len(line) <= LONGEST_QUOTE else f'"{line[:LONGEST_QUOTE]}..."'


def some(names: Iterable[str], limit: int = 6) -> str:
    listed = list(names)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more
