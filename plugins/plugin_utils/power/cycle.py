"""Where a power cycle stands. Each step is stored before it is taken, and can be taken again. Pure."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...module_utils.basics.findings import Finding
from .server import FORCE_OFF, FORCE_ON, GRACEFUL_SHUTDOWN, ON

SHUTTING_DOWN, FORCING_OFF, POWERING_ON = UNDER_WAY = ("shutting_down", "forcing_off", "powering_on")
ENDED = "ended"
WITHHELD = "withheld"
"""It never began, so a silent host is still owed its one cycle."""


@dataclass(frozen=True)
class Cycle:
    step: str
    boot_id: str = ""
    """The boot that it is to end, if the run knew that."""
    began: int = 0
    since: int = 0
    """When the step began."""
    sent: int = 0
    """When the step's request last went to the BMC."""
    revision: int = 0
    """It counts the changes, so that a slow run's older copy never replaces a newer one."""
    keepers: list[str] = field(default_factory=list)
    """The hosts whose records hold it, where no cluster does."""
    failure: Finding | None = None
    """Why it has ended early or, while it is under way, what the BMC made of the step's request."""

    @property
    def is_under_way(self) -> bool:
        return self.step in UNDER_WAY

    @property
    def stage(self) -> str:
        """Name the step, so that it can be recognised in what is stored."""
        return f"{self.step}/{self.since}"

    def then(self, step: str, now: int, failure: Finding | None = None) -> Cycle:
        return replace(self, step=step, since=now, sent=0, revision=self.revision + 1, failure=failure)

    def asked(self, now: int, failure: Finding | None = None) -> Cycle:
        return replace(self, sent=now, failure=failure, revision=self.revision + 1)


def latest(*copies: Cycle | None) -> Cycle | None:
    """Of equals, return the first."""
    return max(filter(None, copies), key=lambda each: each.revision, default=None)


def power_on_type(offered: Collection[str]) -> str:
    return next((each for each in (ON, FORCE_ON) if each in offered), "")


def first_step(offered: Collection[str], os_runs: bool) -> str:
    """Return nothing if the BMC cannot switch off and on again in separate calls."""
    if FORCE_OFF not in offered or not power_on_type(offered):
        return ""
    return SHUTTING_DOWN if os_runs and GRACEFUL_SHUTDOWN in offered else FORCING_OFF
