"""Kernel and OS updates: what a pool asks for, what that comes to on a host, and what the host remembers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..basics.record import Record

NONE, SECURITY, ALL = SCOPES = ("none", "security", "all")
KUBELET, CONTAINERD, SLURM = GROUPS = ("kubelet", "containerd", "slurm")
SECTION = "updates"


@dataclass(frozen=True)
class UpdatePolicy:
    scope: str = NONE
    kernel: str = ""
    """The release that every host is to run, as `uname -r` gives it."""
    also: list[str] = field(default_factory=list)
    """Those of GROUPS that may move."""
    require_trial_boot: bool = True

    @property
    def is_on(self) -> bool:
        return self.scope != NONE or bool(self.kernel)

    def __str__(self) -> str:
        scope = f"{self.scope} updates" + "".join(f" +{each}" for each in self.also)
        return ", ".join(filter(None, [scope * (self.scope != NONE), self.kernel and f"kernel {self.kernel}"]))


@dataclass(frozen=True)
class Update:
    """One host's transaction."""

    packages: dict[str, str] = field(default_factory=dict)
    before: dict[str, str] = field(default_factory=dict)
    """The installed version of each package that is upgraded."""
    removals: list[str] = field(default_factory=list)
    """The oldest kernel's packages, where dnf keeps only so many."""
    kernel: str = ""
    """The release to boot afterwards, if it is not the running one."""
    trial: bool = False
    """Whether that kernel is booted once before it becomes the default."""
    named: bool = False
    """Whether the user asked for that kernel, so that the package manager must not take it for a leftover."""

    @property
    def has_work(self) -> bool:
        return bool(self.packages or self.kernel)

    @property
    def summary(self) -> Pending:
        return Pending(len(self.packages), self.kernel)


@dataclass(frozen=True)
class Pending:
    """As much of a staged update as the state machine needs."""

    packages: int = 0
    kernel: str = ""

    @property
    def has_work(self) -> bool:
        return bool(self.packages or self.kernel)


@dataclass(frozen=True)
class Updates:
    """The section of the host's record."""

    staged: Update | None = None
    request: str = ""
    """A digest of the policy and the rollout's versions that it was staged for."""
    files: str = ""
    """A digest of its package files."""
    partial: bool = False
    """Whether a transaction that cannot be undone has begun and not ended."""
    held: str = ""
    """The kernel that stays the default until a newer one has passed."""
    failed: list[str] = field(default_factory=list)
    """The latest kernels that did not pass."""


def recorded(record: Record) -> Updates:
    return record.get(SECTION, Updates) or Updates()


def save(record: Record, updates: Updates) -> None:
    record.put(SECTION, updates if updates != Updates() else None)


class Updater(Protocol):
    """A package manager with indexes and downloads in a folder of its own, so that the host's stay as they are."""

    suffix: str

    def refresh(self) -> str:
        """Fetch the indexes, and return what was said of any that could not be had."""

    def installed(self) -> dict[str, str]:
        """Return the newest installed version of each package."""

    def upgrades(self, security: bool, phased: bool) -> dict[str, str]:
        """Return the installed packages that the host's own rules would move. `phased` honours phased updates."""

    def owners(self, paths: Sequence[str]) -> list[str]: ...

    def kernel_packages(self, release: str, like: str) -> dict[str, str]:
        """Return what is not installed of the packages that give a kernel all that the other has. "" is any version."""

    def release_of(self, name: str, version: str) -> str:
        """Return the kernel that a package holds the image of, or ""."""

    def is_part_of_kernel(self, name: str, version: str, release: str = "") -> bool:
        """Tell whether a package belongs to this kernel or, with none named, to some one kernel."""

    def resolve(
        self, wanted: Mapping[str, str], versions: Mapping[str, str], still: Collection[str], kernels: bool
    ) -> Update:
        """Move as much of `wanted` as can go without `still`, and without a new kernel unless `kernels`.

        A dependency that is in `versions` gets that version.
        """

    def download(self, update: Update) -> None: ...

    def check(self, update: Update) -> None:
        """Refuse unless the downloaded indexes still give this transaction, or a part of it."""

    def install(self, update: Update, packages: Mapping[str, str]) -> None:
        """Install these of its packages, with no network."""

    def remove(self, packages: Mapping[str, str]) -> None: ...
