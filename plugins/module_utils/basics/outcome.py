"""What a run did or, in check mode, would do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import files, serial
from .findings import Finding


@dataclass
class Outcome:
    changes: list[str] = field(default_factory=list)
    diff: list[dict[str, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    stagings: int = 0
    """How many of the changes only set packages aside for later."""

    @property
    def only_staged(self) -> bool:
        return 0 < self.stagings == len(self.changes)

    def show(self, name: str, before: str | None, after: str | None) -> None:
        self.diff.append({"before_header": name, "after_header": name, "before": before or "", "after": after or ""})

    def show_files(self, pending: Mapping[str, str | None]) -> None:
        for path, text in pending.items():
            self.changes.append(f"{'remove' if text is None else 'write'} {path}")
            if not isinstance(text, files.Secret) and not files.is_private(path):
                self.show(path, files.read(path), text)

    def result(self, **facts: Any) -> dict[str, Any]:
        shown = {"changes": self.changes, "diff": self.diff, "findings": self.findings}
        return {"changed": bool(self.changes), **serial.dump(shown), **serial.dump(facts)}
