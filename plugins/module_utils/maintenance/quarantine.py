"""A sick node's quarantine, as its record stores it. It outlasts the operations that try to repair the node."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..basics.findings import Finding
from ..repair import history
from ..repair.history import Attempt
from ..verify.model import PASSED
from .operation import PARKED, RETURNING, VALIDATING, Operation


@dataclass(frozen=True)
class Quarantine:
    id: str
    since: int
    causes: list[Finding] = field(default_factory=list)
    """The fatal findings of the latest reading that had any."""
    is_sick: bool = True
    """Whether the very latest reading had any."""
    requested_mode: str = ""
    """The mode in which the user asked for the repair; "" if reconcile.yml began it."""
    rung: str = ""
    """The next one, or "" if none would help."""
    code: str = ""
    """That of the finding which the rung is for."""
    gpus: list[str] = field(default_factory=list)
    tried: list[str] = field(default_factory=list)
    why_stopped: str = ""
    """Why the ladder has ended."""
    saved: list[str] = field(default_factory=list)
    """The incidents whose evidence has been saved, or given up."""
    still_open: str = ""
    """Why new work can still reach the node."""

    @property
    def needs_replacement(self) -> bool:
        return self.rung == history.REPLACE

    @property
    def can_climb(self) -> bool:
        return bool(self.rung) and not self.needs_replacement

    @property
    def replacement(self) -> Attempt:
        return Attempt(f"{self.id}/replace", history.REPLACE, self.since, self.code, self.gpus, detail=self.why_stopped)

    def after(self, operation: Operation) -> Quarantine | None:
        """Only a validation ends a quarantine, and a rung counts as tried once its validation has begun."""
        if operation.phase == RETURNING and operation.quarantined and not operation.parked_because:
            return None
        if operation.phase == VALIDATING and operation.rung and operation.rung not in self.tried:
            return replace(self, tried=[*self.tried, operation.rung])
        return self


def attempt_to_note(old: Operation | None, new: Operation | None) -> Attempt | None:
    """Return the attempt whose validation begins or ends with this change of the stored operation."""
    if not (old and new and new.attempt and old.id == new.id) or old.phase == new.phase:
        return None
    if new.phase == VALIDATING:
        return new.attempt
    if old.phase != VALIDATING or new.attempt.outcome:
        return None
    if new.phase == PARKED or new.parked_because:
        return replace(new.attempt, outcome=history.NOT_CURED, detail=new.parked_because)
    has_passed = new.verdict and new.verdict.status == PASSED
    return replace(new.attempt, outcome=history.CURED if has_passed else history.UNVERIFIED)
