"""The host's own dnf and rpm."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..basics import commands, files, versions
from ..basics.findings import Refusal
from . import dnf_catalogue, dnf_formats, transaction_log
from .dnf_catalogue import INSTALL, DnfCatalogue
from .dnf_formats import QUERY_FORMAT
from .dnf_sources import UNLIMITED, own_files
from .kernels import RPM_KERNEL
from .model import Access, Catalogue, Installed, PackageSet, Repository, Transaction

LOCKS = "/etc/dnf/plugins/versionlock.list"
STREAM = f"/etc/dnf/modules.d/{dnf_formats.MODULE}.module"
REMOVE = ["remove", "--noautoremove", "--disableplugin=versionlock"]


class Dnf:
    suffix = ".rpm"
    helpers: Sequence[str] = ("python3-dnf-plugin-versionlock",)

    def __init__(self) -> None:
        self.brought: set[str] = set()

    def installed(self) -> dict[str, Installed]:
        listing = commands.must(dnf_formats.LIST_INSTALLED)
        # The version locks are the hold, and `pin_files` sees to them.
        return {name: Installed(version, held=True) for name, version in dnf_formats.installed(listing).items()}

    @contextmanager
    def catalogue(self, component: str, repository: Repository | None, access: Access) -> Iterator[Catalogue]:
        if not repository:
            raise Refusal("system_unsupported", "With dnf, only NVIDIA's repository is supported.")
        with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
            yield DnfCatalogue(component, repository, access, Path(scratch))

    def exact(self, name: str, version: str) -> str:
        return dnf_formats.exact(name, version)

    def kernel_headers(self, kernel: str) -> str:
        return f"kernel-devel-uname-r = {kernel}"  # Whatever the kernel's variant.

    def future_kernel_headers(self) -> Mapping[str, Sequence[str]]:
        found: dict[str, list[str]] = {}
        listed = dnf_formats.versions(commands.must(dnf_formats.LIST_INSTALLED))
        for name, version in sorted(listed, key=lambda each: versions.numbers(each[1]), reverse=True):
            if re.fullmatch(rf"{RPM_KERNEL}-core", name):
                found.setdefault(f"{name.removesuffix('-core')}-devel-matched", []).append(version)
        return found

    def pin_files(self, component: str, package_set: PackageSet | None) -> Mapping[str, str | None]:
        locks = files.read(LOCKS)
        pins = {**package_set.pins, **package_set.packages} if package_set else {}
        wanted = {LOCKS: dnf_formats.with_locks(locks or "", component, pins) if pins or locks else locks}
        if package_set and package_set.stream:
            wanted[STREAM] = dnf_formats.module_state(package_set.stream)
        elif not package_set and f"baremetal.gpu {component}" in (locks or "") and component == "driver":
            wanted[STREAM] = None
        return wanted

    def own_source_files(self, component: str) -> Sequence[str]:
        return own_files(component)

    def known_versions(self, name: str) -> Sequence[str]:
        query = ["repoquery", "--cacheonly", "--quiet", "--disableplugin=versionlock", f"--queryformat={QUERY_FORMAT}"]
        return [version for _name, version in dnf_formats.versions(commands.run(["dnf", *query, name]).stdout)]

    def would_remove(self, names: Sequence[str]) -> Sequence[str]:
        return dnf_formats.transaction(
            commands.run(["dnf", *REMOVE, "--assumeno", *names], timeout=300).stdout
        ).removals

    def holds(self) -> set[str]:
        return dnf_formats.locked_names(files.read(LOCKS) or "")

    def hold(self, names: Sequence[str], held: bool) -> None:
        pass

    def refresh(self) -> None:
        pass  # dnf does that by itself.

    def download(self, packages: Mapping[str, str], folder: Path) -> dict[str, Path]:
        return dnf_catalogue.download(packages, folder, ["--assumeyes", "--disableplugin=versionlock", UNLIMITED])

    def dry_run(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> Transaction:
        result = commands.run(["dnf", "--assumeno", *_installing(archives, names)], timeout=900)
        if not result.ok and "Transaction Summary" not in result.stdout:
            raise dnf_catalogue.refusal(result, "package_conflict")
        return dnf_formats.transaction(result.stdout)

    def forget(self, names: Sequence[str]) -> None:
        pass  # rpm leaves nothing.

    def install(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> None:
        # The host may have changed since the set was staged.
        if archives or names:
            trial = commands.run(["dnf", "--assumeno", *_installing(archives, names)], timeout=900)
            dnf_formats.transaction(trial.stdout).refuse_removals_beyond(removing)
            self._change(*_installing(archives, names))
        if leftovers := sorted(self.installed().keys() & removing):
            Transaction({}, list(self.would_remove(leftovers))).refuse_removals_beyond(removing)
            self._change(*REMOVE, *leftovers)

    def _change(self, *arguments: str) -> None:
        result = transaction_log.run(["dnf", "--assumeyes", *arguments], {})
        self.brought.update(dnf_formats.transaction(result.output).installs)
        if not result.ok:
            # Staging found every name, so one that is unknown now is of a repository that was skipped.
            is_unlisted = "No match for argument" in result.output
            raise dnf_catalogue.refusal(result, "repository_unreachable" if is_unlisted else "install_failed")


def _installing(archives: Sequence[Path], names: Sequence[str]) -> list[str]:
    # The files are exact and verified, and a lock could only hide them. dnf waits for its own lock by itself.
    options = [UNLIMITED, "--disableplugin=versionlock", "--setopt=localpkg_gpgcheck=0"]
    return [*INSTALL, *options, *map(str, archives), *names]
