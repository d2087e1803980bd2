"""What the driver and the toolkit need from a package manager."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ..basics.findings import Refusal, some

PREBUILT_MODULES = "linux-modules-nvidia"
"""How the names of Ubuntu's signed modules start. They come and go with kernels, outside any set."""


def without_architecture(name: str) -> str:
    """A 32-bit package is named as its package manager takes it: name:i386 or name.i686."""
    return name.partition(":")[0].removesuffix(".i686")


@dataclass(frozen=True)
class Repository:
    url: str
    key_url: str
    fingerprint: str
    signs_packages: bool = False
    """Whether an rpm repository signs each package; if not, it signs its index."""


@dataclass(frozen=True)
class Access:
    """How to reach an added repository."""

    username: str = ""
    password: str = field(default="", repr=False)
    proxy: str = field(default="", repr=False)


@dataclass(frozen=True)
class Build:
    name: str
    version: str
    depends: str = ""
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

    def removals_beyond(self, ours: Collection[str]) -> list[str]:
        return [name for name in self.removals if name not in ours and not name.startswith(PREBUILT_MODULES)]

    def refuse_removals_beyond(self, ours: Collection[str]) -> None:
        if others := self.removals_beyond(ours):
            raise Refusal("package_conflict", f"The transaction would remove {some(others)}.")


@dataclass(frozen=True)
class Plan:
    """What a set's transaction does besides installing the set. Stored until the set is installed."""

    installs: dict[str, str] = field(default_factory=dict)
    before: dict[str, str] = field(default_factory=dict)
    """The versions that those replace."""
    removals: list[str] = field(default_factory=list)
    outdated: bool = False
    """Whether a dry run has departed from it, so that the next run plans again."""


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
    source: str = ""
    stream: str = ""
    """The dnf module stream that it belongs to."""
    fabric: str = ""
    module_options: str = ""
    plan: Plan | None = None


class Downloader(Protocol):
    def download(self, packages: Mapping[str, str], folder: Path) -> dict[str, Path]:
        """Fetch and verify the packages, and return each one's file."""


class Catalogue(Downloader, Protocol):
    """The host's repositories plus one more, read in a scratch folder so that the host does not change."""

    def builds(self) -> Sequence[Build]:
        """Return what the added repository offers or, with none added, the NVIDIA packages of the distribution."""

    def offers(self, name: str) -> bool:
        """Tell whether any repository has the package."""

    def refuse_if_incomplete(self) -> None:
        """Refuse if a repository was left out for a known cause, so that a package is not wrongly called absent."""

    def streams(self) -> Sequence[str]:
        """Return the streams of the dnf module nvidia-driver."""

    def source_files(self) -> Mapping[str, str | None]:
        """Return the files that the host still needs in order to use the added repository."""

    def simulate(self, wanted: Sequence[str], pins: Mapping[str, str], removing: Sequence[str]) -> Transaction: ...


class PackageManager(Downloader, Protocol):
    """Its downloads come from the host's own sources."""

    suffix: str
    helpers: Sequence[str]
    """Packages that pinning needs."""
    brought: set[str]
    """What this object's transactions have unpacked, as against what others installed meanwhile."""

    def installed(self) -> dict[str, Installed]: ...

    def catalogue(
        self, component: str, repository: Repository | None, access: Access
    ) -> AbstractContextManager[Catalogue]: ...

    def exact(self, name: str, version: str) -> str:
        """Return the word that asks for one version of a package."""

    def kernel_headers(self, kernel: str) -> str:
        """Return the word that asks for them. It need not be a name that `installed` has."""

    def future_kernel_headers(self) -> Mapping[str, Sequence[str]]:
        """Return the packages with headers for other and future kernels, and the versions that fit installed ones."""

    def pin_files(self, component: str, package_set: PackageSet | None) -> Mapping[str, str | None]: ...

    def own_source_files(self, component: str) -> Sequence[str]:
        """Return every path that `Catalogue.source_files` can name."""

    def known_versions(self, name: str) -> Sequence[str]:
        """Return the versions in the host's own indexes, without asking the network."""

    def would_remove(self, names: Sequence[str]) -> Sequence[str]: ...

    def holds(self) -> set[str]:
        """Return the packages that the host keeps at their versions. Ours may be among them."""

    def hold(self, names: Sequence[str], held: bool) -> None: ...

    def refresh(self) -> None: ...

    def dry_run(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> Transaction:
        """Return what `install` would do, or refuse with package_conflict or the repository's trouble."""

    def forget(self, names: Sequence[str]) -> None:
        """Delete what is left of packages that were removed earlier."""

    def install(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> None:
        """Make one transaction, which goes on if the connection is lost. Refuse it if it would remove more."""
