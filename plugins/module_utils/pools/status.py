"""A node pool's stored state. The NodePool object holds it in a cluster, and every host's record has a copy."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.findings import some
from ..gpu_settings import rules
from ..gpu_settings.kept import Rules

MANUAL, ON_SPEC_UPDATE, ALWAYS = STRATEGIES = ("Manual", "OnSpecUpdate", "Always")
RUNNING, PAUSED, STOPPED, ABORTED, FINISHED = "running", "paused", "stopped", "aborted", "finished"


@dataclass(frozen=True)
class Spec:
    """What the user declares; "" leaves a version to the collection."""

    version: str = ""
    flavour: str = "auto"
    toolkit: str = ""
    strategy: str = ON_SPEC_UPDATE


@dataclass(frozen=True)
class PoolSettings:
    """The GPU settings of a pool's hosts."""

    common: Rules = field(default_factory=dict)
    hosts: dict[str, Rules] = field(default_factory=dict)
    """Those of the hosts that declare others."""

    def of(self, host: str) -> Rules:
        return self.hosts.get(host, self.common)

    def __str__(self) -> str:
        own = f"own GPU settings on {some(sorted(self.hosts), 3)}" if self.hosts else ""
        return ", ".join(filter(None, [rules.describe(self.common), own]))


@dataclass(frozen=True)
class Configuration:
    driver: str
    flavour: str
    toolkit: str
    settings: PoolSettings = field(default_factory=PoolSettings, hash=False)

    def __str__(self) -> str:
        return f"driver {self.driver} ({self.flavour}), toolkit {self.toolkit}, {self.settings}".removesuffix(", ")


@dataclass(frozen=True)
class Revision:
    number: int
    configuration: Configuration
    created: int
    bad: str = ""
    """The failure that it was marked bad for."""


@dataclass(frozen=True)
class Rollout:
    id: str
    revision: int
    started_by: str
    since: int
    """Results from before this time do not count."""
    state: str = RUNNING
    because: str = ""
    canary: str = ""
    """The first host that came through."""
    failures: dict[str, str] = field(default_factory=dict)
    update_policy: str = ""
    updates: dict[str, str] = field(default_factory=dict)
    """For each operating system, the `name=version` of the packages that this policy moves."""


@dataclass(frozen=True)
class PoolStatus:
    name: str
    uid: str
    """Tells the pool from an earlier one of the same name."""
    spec: Spec
    revisions: list[Revision]
    active: int
    pending: int = 0
    previous: int = 0
    """The revision that was active before."""
    held: bool = False
    """Whether a rollback or a bad mark has overruled the spec."""
    rollout: Rollout | None = None
    scouts: dict[str, str] = field(default_factory=dict)
    """The hosts that run the release check, one for each kind of host. Only these ask their repositories."""
    generation: int = 1
    changed: int = 0
    settings: PoolSettings = field(default_factory=PoolSettings)
    """As they were last declared. Those that count are the active revision's."""

    @property
    def rank(self) -> tuple[int, int]:
        """Without a cluster, the copy with the highest rank is the pool."""
        return self.generation, self.changed

    @property
    def configuration(self) -> Configuration:
        return self.revision(self.active).configuration

    @property
    def running(self) -> str:
        """The id of the rollout that may take further nodes. A sliced run can call it finished too early."""
        return self.rollout.id if self.rollout and self.rollout.state in (RUNNING, FINISHED) else ""

    def revision(self, number: int) -> Revision:
        return next(each for each in self.revisions if each.number == number)
