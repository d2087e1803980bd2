"""A node's maintenance operation, as it is stored in the host's record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..basics.findings import Finding, Refusal
from ..basics.record import Record
from ..repair.history import RESET, RESTART, Attempt
from ..verify.model import Measurement, Verdict

WAITING, SLOT_TAKEN, CORDONED, DRAINED = "waiting", "slot_taken", "cordoned", "emptied"
CHANGING, CHANGED, REBOOTING, VALIDATING = "changing", "changed", "rebooting", "validating"
RETURNING, PARKED = "returning", "parked"
BEFORE_THE_CHANGE = (WAITING, SLOT_TAKEN, CORDONED, DRAINED)
FIRST_INSTALL, REBOOT, RECONFIGURE, VERIFY = "first_install", "reboot", "reconfigure", "verify"
REPAIR = "repair"
SAFE, DRAIN, IMMEDIATE = MODES = ("safe", "drain", "immediate")
# Frozen: a record without `awaits_scheduler` says so by starting its stored reason with one of these.
LEGACY_AWAITS_SCHEDULER = ("gpus_not_allocatable", "validator_stuck")


@dataclass(frozen=True)
class VerifyRequest:
    id: str
    mode: str
    reason: str
    level: str
    duration: int = 0
    tools: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Operation:
    id: str
    purpose: str
    reason: str
    boot_id: str
    """The boot that the operation is to end."""
    phase: str = WAITING
    mode: str = SAFE
    turn: int = 0
    """The fencing token. It counts the node's slots, so that a killed run's workers cannot act on a later one."""
    requested: int = 0
    since: int = 0
    """When the phase began or, while waiting, the earliest time for the next attempt."""
    requests: list[str] = field(default_factory=list)
    """The ids of the requests that its reboot serves."""
    ticket: str = ""
    """The id of the rollout request that it serves."""
    rollout: str = ""
    driver: str = ""
    """The package version that must be loaded afterwards."""
    changes_driver: bool = False
    changes_toolkit: bool = False
    switches: list[str] = field(default_factory=list)
    """The staged changes, other than packages, that it makes before its reboot."""
    changes_revision: bool = False
    """Whether the change is to what a pool's revision names, so that a failure can be held against it."""
    patches: bool = False
    updates: bool = False
    """Whether it installs the host's staged kernel and OS updates."""
    kernel: str = ""
    """The kernel that it boots on trial."""
    old_kernel: str = ""
    kernel_failure: str = ""
    """Why the host goes back to that one."""
    mig_config: str = ""
    """The MIG layout to ask the Operator for, before the node returns."""
    hooks: dict[str, int] = field(default_factory=dict)
    """When each of the user's hooks passed."""
    signalled: int = 0
    """When the jobs were told to end."""
    known_faults: list[str] = field(default_factory=list)
    """Codes found before the maintenance, which are not held against the new driver."""
    node: str = ""
    """The name of the Node that it took out, which stays its Node through a reboot or a deletion."""
    evicted: dict[str, str] = field(default_factory=dict)
    """The uid of each pod that was told to leave, with that of its controller."""
    served_gpus: int = 0
    """How many GPUs Kubernetes offered on the node before, and so must again."""
    served_resources: dict[str, int] = field(default_factory=dict)
    """The same for each resource, since MIG slices and time slices have names and counts of their own."""
    had_validator: bool = False
    """Whether the Operator's validator ran on the node before, and so must pass again."""
    gpus_before: int = 0
    """How many GPUs of its own the host had when it served those."""
    sharing_before: dict[str, str] = field(default_factory=dict)
    """The MIG and time-slicing settings under which it served those."""
    failing_before: list[str] = field(default_factory=list)
    """What was wrong with its Node already, which is not held against the change."""
    served_slurm: bool = False
    rebooted: bool = False
    sound_since: int = 0
    lingering: list[str] = field(default_factory=list)
    """Codes that ask for a reboot and have outlived this one."""
    refusal: Finding | None = None
    """Why the change could not be made."""
    failure: str = ""
    """Why the previous configuration is being restored."""
    parked_because: str = ""
    returns_once_fit: bool = False
    """Whether, parked, it needs neither a reboot nor the user's word to be checked again."""
    awaits_scheduler: bool | None = None
    """Whether it failed, or is parked, because a scheduler did not take it back. None only until it is loaded."""
    test: VerifyRequest | None = None
    """The request that it serves, if its purpose is to verify."""
    probing: str = ""
    """The id of the probe's run that is under way."""
    probes: int = 0
    """How many runs it has started."""
    crashes: int = 0
    """How many runs in a row have ended in a boot."""
    baseline: Verdict | None = None
    """The verdict on a canary before its change."""
    tried: Measurement | None = None
    """The canary's figures with its change, which outlast a restore."""
    tolerance: int | None = None
    verdict: Verdict | None = None
    """The verdict on this boot."""
    condemned: bool = False
    """Whether it is parked for failing the probe, so that a quiet health check cannot return it."""
    quarantined: bool = False
    """Whether the node is in quarantine, so that any fatal finding keeps it out."""
    attempt: Attempt | None = None
    """The rung of the repair ladder that it takes."""

    def __post_init__(self) -> None:
        if self.awaits_scheduler is None:
            stored = self.parked_because or self.failure
            object.__setattr__(self, "awaits_scheduler", stored.startswith(LEGACY_AWAITS_SCHEDULER))

    @property
    def is_in_maintenance(self) -> bool:
        return self.phase not in (WAITING, PARKED)

    @property
    def rung(self) -> str:
        return self.attempt.rung if self.attempt else ""

    @property
    def needs_reboot(self) -> bool:
        return self.purpose != VERIFY and self.rung not in (RESTART, RESET)

    @property
    def changes_packages(self) -> bool:
        return self.changes_driver or self.changes_toolkit or self.updates or bool(self.switches)

    @property
    def is_on_trial(self) -> bool:
        return bool(self.kernel and not self.kernel_failure)

    @property
    def is_out(self) -> bool:
        return self.phase != WAITING or bool(self.parked_because)

    @property
    def serving(self) -> list[str]:
        """The ids of the requests that its maintenance serves. They leave the queue a step before it ends."""
        return [*self.requests, *filter(None, [self.ticket])] if self.is_in_maintenance else []

    @property
    def has_begun(self) -> bool:
        """Whether it has done something that cancelling cannot take back."""
        return self.phase not in BEFORE_THE_CHANGE or bool(self.signalled or self.failure or self.probing)

    def with_verdict(self, verdict: Verdict) -> Operation:
        ended = replace(self, probing="", crashes=0)
        if self.phase == DRAINED:
            return replace(ended, baseline=verdict)
        has_change = self.baseline and not (self.failure or self.kernel_failure)
        return replace(ended, verdict=verdict, tried=verdict.measurement if has_change else self.tried)


def current(record: Record) -> Operation | None:
    return record.get("operation", Operation)


def expect(record: Record, expected: Operation | None) -> None:
    """Compare before each swap, so that two runs, or a killed run's workers, cannot both drive one host."""
    stored = current(record)
    if stored != expected:
        state = f"operation {stored.id} is {stored.phase}" if stored else "its operation has ended"
        raise Refusal("host_locked", f"The host's record changed during this run: {state}.")
