"""A finding names a cause: a stable code, the evidence and the next step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .codes.entry import FATAL, REBOOT
from .finding_table import TABLE

LONGEST_QUOTE = 600
LONGEST_VALUE = 200
# Python calls these unprintable, but Persian and Indic words and many emoji need them.
JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str
    kind: str
    evidence: str
    remedy: str
    gpu: str | None = None
    consequences: list[Finding] = field(default_factory=list, hash=False)
    """What was also seen, and follows from this."""
    waived: str | None = None
    """The user's reason for accepting it."""
    recovery: str | None = None
    """What NVIDIA names as the cure, where that is more than a reset of the GPU: "reboot" or "inspection"."""

    @property
    def fatal(self) -> bool:
        return self.severity == FATAL and not self.waived

    @property
    def wants_reboot(self) -> bool:
        """An Xid that asks for a reboot still does so when it is folded under an earlier one."""
        return any(each.kind == REBOOT and each.code == self.code for each in (self, *self.consequences))

    def note(self, subject: str = "", gpu_name: str = "") -> str:
        """Word the finding as a colleague would."""
        heading = [f"{self.code} ({self.kind})", f"GPU {self.gpu}" if self.gpu else "", gpu_name]
        lines = [f"Seen: {self.evidence}", TABLE[self.code].meaning]
        if self.consequences:
            lines.append(f"It also explains: {some(dict.fromkeys(each.code for each in self.consequences))}.")
        lines.append(f"Waived: {self.waived}" if self.waived else f"Next: {self.remedy}")
        return "\n  ".join([(f"{subject}: " if subject else "") + ", ".join(filter(None, heading)), *lines])


def finding(
    code: str, evidence: str, *, gpu: str | None = None, remedy: str = "", severity: str = "", kind: str = ""
) -> Finding:
    entry = TABLE[code]
    return Finding(code, severity or entry.severity, kind or entry.kind, evidence, remedy or entry.remedy, gpu)


class Refusal(Exception):
    """Work cannot go on, for the reason in `finding`."""

    def __init__(self, code: str, evidence: str, *, remedy: str = "") -> None:
        self.finding = finding(code, evidence, remedy=remedy)
        super().__init__(self.finding.note())

    @classmethod
    def of(cls, cause: Finding) -> Refusal:
        return cls(cause.code, cause.evidence, remedy=cause.remedy)


def one_line(text: str) -> str:
    """Turn each run of spaces and control characters into one space."""
    return " ".join("".join(each if each.isprintable() or each in JOINERS else " " for each in text).split())


def quote(text: str) -> str:
    """Make a program's output fit on one line of evidence, without control characters."""
    line = without_credentials(one_line(text[: 4 * LONGEST_QUOTE]))
    return f'"{line}"' if len(line) <= LONGEST_QUOTE else f'"{line[:LONGEST_QUOTE]}..."'


def without_credentials(text: str) -> str:
    """Blank the login of each URL. A password may hold a slash, but then what follows the colon is seldom a port."""
    return re.sub(r"(?<=://)(?:[^\s/:\[]*:(?!\d+/)\S*|[^\s/]*)@(?!sha256:)", "***@", text)


def shown(value: object) -> str:
    """Word a value of the user's for a refusal. It may be huge, or a malformed URL with a password anywhere in it."""
    if isinstance(value, (Mapping, list, tuple, set)):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    text = str(value)
    login, _at, rest = text.rpartition("@")
    written = repr((f"***@{rest}" if ":" in login else text)[: LONGEST_VALUE + 1])
    return written if len(written) <= LONGEST_VALUE + 2 else f"{written[:LONGEST_VALUE]}...{written[0]}"


def some(names: Iterable[str], limit: int = 6) -> str:
    listed = list(names)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more
