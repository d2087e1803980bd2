"""What the driver and the toolkit need from a package manager."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Repository:
    name: str
    url: str
    key_url: str
    fingerprint: str


@dataclass(frozen=True)
class Build:
    name: str
    version: str
    depends: tuple[str, ...] = ()
    section: str = ""


@dataclass(frozen=True)
class Installed:
    version: str
    complete: bool = True
    held: bool = False


@dataclass(frozen=True)
class Transaction:
    installs: dict[str, str]
    removals: list[str]


@dataclass(frozen=True)
class PackageSet:
    """Packages that move together. Stored in the host's record."""

    version: str
    packages: dict[str, str]
    pins: dict[str, str]
    """Every package of this version that the repository has, so that later additions match."""
    helpers: list[str] = field(default_factory=list)
    """Packages that the set needs but does not hold, such as kernel headers."""
    flavour: str = ""


class Catalogue(Protocol):
    """The host's repositories plus one more, read in a scratch folder so that the host does not change."""

    def builds(self) -> Sequence[Build]:
        """Return what the added repository offers."""

    def offers(self, name: str) -> bool:
        """Tell whether any repository has the package."""

    def source_files(self) -> Mapping[str, str | None]:
        """Return the files that the host still needs in order to use the added repository."""

    def simulate(self, wanted: Sequence[str], pins: Mapping[str, str], removing: Sequence[str]) -> Transaction: ...

    def download(self, packages: Mapping[str, str], folder: Path) -> None: ...


class PackageManager(Protocol):
    brought: set[str]
    """What this object's transactions have unpacked, as against what others installed meanwhile."""

    def installed(self) -> dict[str, Installed]: ...

    def catalogue(self, repository: Repository) -> AbstractContextManager[Catalogue]: ...

    def kernel_headers(self, kernel: str) -> tuple[str, list[str]]:
        """Return the headers of the running kernel, and those that would serve other and future kernels."""

    def pin_files(self, component: str, package_set: PackageSet | None) -> Mapping[str, str | None]: ...

    def hold(self, names: Sequence[str], held: bool) -> None: ...

    def refresh(self) -> None: ...

    def install(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> None:
        """Make one transaction, which goes on if the connection is lost."""
