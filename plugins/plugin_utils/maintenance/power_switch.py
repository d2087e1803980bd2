"""One poll's work on one host's power: beginning a cycle through its BMC, and taking that a step further."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils.basics.findings import Finding, Refusal, finding
from ..power import access, report
from ..power import cycle as steps
from ..power.account import Account
from ..power.cycle import ENDED, FORCING_OFF, POWERING_ON, SHUTTING_DOWN, Cycle
from ..power.identity import Identity
from ..power.server import FORCE_OFF, FORCE_RESTART, GRACEFUL_SHUTDOWN, OFF, ON, POWER_CYCLE, Server
from .power_intents import Storage
from .waits import Wait

STEP_SECONDS, OFF_SECONDS, ASK_AGAIN_SECONDS = 300, 10, 60
STALE_SECONDS = 120
"""After this long, a poll no longer knows that the host is idle."""
PASSING = ("bmc_unreachable", "bmc_updating", "power_cycle_failed", "reboot_refused", "host_locked")
WAITS = {
    SHUTTING_DOWN: Wait("the host to shut down, for its power cycle"),
    FORCING_OFF: Wait("its BMC to force the power off"),
    POWERING_ON: Wait("its BMC to power it on"),
}


@dataclass
class PowerSwitch:
    account: Callable[[], Account | None]
    """Called only when the BMC is needed, so that a missing password stops nothing else."""
    identity: Identity | None
    """The host's, as this run read it or as its slot has it."""
    has_read_host: bool
    storage: Storage
    cycle: Cycle | None
    patience: int
    """Seconds for each step."""
    watching_since: int
    findings: list[Finding] = field(default_factory=list)
    changed: bool = False

    @cached_property
    def server(self) -> Server:
        if not (account := self.account()):
            remedy = "Set gpu_maintenance_bmc_address, or gpu_maintenance_power_cycle_tasks."
            raise Refusal("power_cycle_unavailable", "The host has no BMC in this run.", remedy=remedy)
        if not self.identity:
            evidence = f"Nothing holds the host's UUID or serial, to compare with those at {account.address}."
            raise Refusal("bmc_mismatch", evidence, remedy="Look at the host's console, and cycle its power by hand.")
        return access.server(account, self.identity)

    @cached_property
    def _offered(self) -> list[str]:
        return list(self.server.reset_types())

    @property
    def is_late(self) -> bool:
        cycle = self.cycle or Cycle(ENDED)
        asked = cycle.sent if cycle.step != POWERING_ON else 0  # That request is repeated.
        return time.time() - max(cycle.since, asked, self.watching_since) > self.patience

    def describe(self) -> str:
        try:
            return report.brief(self.server)
        except Refusal as refusal:
            return f"Its BMC could not be read ({refusal.finding.code}): {refusal.finding.evidence}"

    def single_call(self, must_be_cold: bool) -> str:
        """Return the reset type to use if the host cannot be switched off and on again. Refuse if none will do."""
        can_switch = steps.first_step(self._offered, os_runs=False)
        if can_switch and self.storage.exists:
            return ""
        kinds = (POWER_CYCLE,) if must_be_cold else (POWER_CYCLE, FORCE_RESTART)
        if self.has_read_host and (kind := next((each for each in kinds if each in self._offered), "")):
            return kind
        lack = f"its BMC offers no {' or '.join(kinds)}" if self.has_read_host else "this run has not read the host"
        raise Refusal("power_cycle_unavailable", f"{self._why_one_call()}, and {lack}.")

    def refuse_while_updating(self) -> None:
        if sign := self.server.firmware_update():
            raise Refusal("bmc_updating", f"The power was left alone, because of what the BMC says: {sign}.")

    def update_in_the_way(self, by_hook: bool) -> Finding | None:
        """The hook does not depend on the BMC, so only a report of an update holds that back."""
        try:
            self.refuse_while_updating()
        except Refusal as refusal:
            return refusal.finding if not by_hook or refusal.finding.code == "bmc_updating" else None
        return None

    def begin(self, boot_id: str, os_runs: bool, must_be_cold: bool) -> None:
        """A cycle of several calls only notes its first step here, to be stored."""
        if not (kind := self.single_call(must_be_cold)):
            self.note(steps.first_step(self._offered, os_runs), boot_id, self.storage.keepers)
            return
        kind = (steps.power_on_type(self._offered) or kind) if self.server.power == OFF else kind
        self.note(ENDED, boot_id)
        if self.server.power != OFF:
            self._say_forced(f"{self._why_one_call()}, so its BMC was asked for one {kind}.")
        if self.cycle and (failure := self._send(self.cycle, kind)) and failure.code != "bmc_unreachable":
            raise Refusal.of(failure)

    def note(self, step: str, boot_id: str, keepers: list[str] | None = None) -> None:
        now = int(time.time())
        begun = (self.cycle or Cycle(ENDED)).then(step, now)
        self.cycle = replace(begun, boot_id=boot_id, began=now, keepers=keepers or [])

    def end(self, failure: Finding | None = None) -> None:
        self.cycle = self.cycle and self.cycle.then(ENDED, int(time.time()), failure)

    def advance(self, cycle: Cycle, os_runs: bool, refuse_unless_due: Callable[[], None]) -> None:
        """Make at most one request. `refuse_unless_due` has the last word before the power is touched."""
        now, power = int(time.time()), self.server.power
        if cycle.step == POWERING_ON:
            self._power_on(cycle, now)
        elif power == OFF:
            self.cycle = cycle.then(POWERING_ON, now)
        elif not cycle.sent and cycle.step == SHUTTING_DOWN and not os_runs:
            # A run that could not store its steps may have gone on. A request now would hit the host's next boot.
            if self.is_late:
                self.cycle = cycle.then(FORCING_OFF, now, finding("power_cycle_failed", "The host does not answer."))
        elif not cycle.sent:
            self.refuse_while_updating()
            kind = GRACEFUL_SHUTDOWN if cycle.step == SHUTTING_DOWN else FORCE_OFF
            refuse_unless_due()
            if time.time() - now > STALE_SECONDS:
                raise Refusal("bmc_unreachable", f"The BMC took more than {STALE_SECONDS} s to answer.")
            if kind == FORCE_OFF:
                why = cycle.failure.evidence if cycle.failure else "No clean shutdown was possible."
                self._say_forced(f"{why} So its BMC was asked for {FORCE_OFF}.")
            self._send(cycle, kind)
        elif cycle.step == SHUTTING_DOWN and (self.is_late or _was_turned_down(cycle)):
            self.cycle = cycle.then(FORCING_OFF, now, self._stuck(cycle, GRACEFUL_SHUTDOWN))
        elif self.is_late:
            raise Refusal.of(self._stuck(cycle, FORCE_OFF))

    def _power_on(self, cycle: Cycle, now: int) -> None:
        is_due = now - cycle.sent >= ASK_AGAIN_SECONDS and now - cycle.since >= OFF_SECONDS
        if self.server.power == ON:
            self.end()
        elif self.is_late and cycle.sent >= self.watching_since:
            raise Refusal.of(self._stuck(cycle, ON))
        elif self.server.power == OFF and (is_due or 0 < cycle.sent < self.watching_since):
            self.refuse_while_updating()
            self._send(cycle, steps.power_on_type(self._offered) or ON)
            said = finding("host_powered_on", "An earlier run switched it off for a power cycle, and did not finish.")
            self.findings += [said] if cycle.began < self.watching_since else []

    def _send(self, cycle: Cycle, kind: str) -> Finding | None:
        """Whatever the answer, the next poll reads the power state before anything else is sent."""
        failure = None
        try:
            self.server.reset(kind)
        except Refusal as refusal:
            if (failure := refusal.finding).code not in PASSING:
                raise
        self.cycle, self.changed = cycle.asked(int(time.time()), failure), True
        return failure

    def _stuck(self, cycle: Cycle, kind: str) -> Finding:
        evidence = f"The power was still {self.server.power} {self.patience} s after the request for {kind}."
        return cycle.failure or finding("power_cycle_failed", evidence)

    def _why_one_call(self) -> str:
        if not steps.first_step(self._offered, os_runs=False):
            return f"The BMC does not offer both {FORCE_OFF} and {ON}"
        return "Neither a cluster nor another host of its pool could remember that the host is off"

    def _say_forced(self, evidence: str) -> None:
        self.findings.append(finding("power_forced", evidence))


def _was_turned_down(cycle: Cycle) -> bool:
    return bool(cycle.failure and cycle.failure.code == "power_cycle_failed")
