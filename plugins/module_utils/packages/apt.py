"""The host's own apt and dpkg."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..basics import commands
from . import apt_catalogue, apt_formats, transaction_log, trouble
from .apt_catalogue import INSTALL, AptCatalogue, pin_path
from .apt_sources import dry_run_transaction, own_files
from .model import Access, Catalogue, Installed, PackageSet, Repository, Transaction

# needrestart would otherwise restart whichever services use an upgraded library.
UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "APT_LISTCHANGES_FRONTEND": "none"}
KEEP_EDITED_FILES = ["--force-confdef", "--force-confold"]
NOT_LISTED = re.compile(r"Unable to locate package|has no installation candidate")
LOCK_PATIENCE = 900


class Apt:
    suffix = ".deb"
    helpers: Sequence[str] = ()

    def __init__(self) -> None:
        self.brought: set[str] = set()
        self._refreshed = ""

    @cached_property
    def architecture(self) -> str:
        return commands.must(["dpkg", "--print-architecture"]).strip()

    def installed(self) -> dict[str, Installed]:
        listing = commands.must(["dpkg-query", "--show", f"--showformat={apt_formats.STATUS_FORMAT}"])
        return apt_formats.installed(listing, self.architecture)

    @contextmanager
    def catalogue(self, component: str, repository: Repository | None, access: Access) -> Iterator[Catalogue]:
        with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
            yield AptCatalogue(component, repository, access, self.architecture, Path(scratch))

    def exact(self, name: str, version: str) -> str:
        return f"{name}={version}"

    def kernel_headers(self, kernel: str) -> str:
        return f"linux-headers-{kernel}"

    def future_kernel_headers(self) -> Mapping[str, Sequence[str]]:
        return {
            re.sub(r"image(-unsigned)?", "headers", name, count=1): [each.version]
            for name, each in self.installed().items()
            if name.startswith("linux-image-")
        }

    def pin_files(self, component: str, package_set: PackageSet | None) -> Mapping[str, str | None]:
        return {pin_path(component): apt_formats.preferences(package_set.pins) if package_set else None}

    def own_source_files(self, component: str) -> Sequence[str]:
        return own_files(component)

    def known_versions(self, name: str) -> Sequence[str]:
        # With no cache file named, apt-cache writes none.
        cache = [] if os.path.exists("/var/cache/apt/pkgcache.bin") else ["-oDir::Cache::pkgcache="]
        return re.findall(r"^[^|]*\| *(\S+)", commands.run(["apt-cache", *cache, "madison", name]).stdout, re.MULTILINE)

    def would_remove(self, names: Sequence[str]) -> Sequence[str]:
        simulation = ["apt-get", "--simulate", "--ignore-hold", "--allow-change-held-packages", "purge", *names]
        return apt_formats.transaction(commands.must(simulation)).removals

    def holds(self) -> set[str]:
        return {name for name, each in self.installed().items() if each.held}

    def hold(self, names: Sequence[str], held: bool) -> None:
        if names:
            _check(_change(["apt-mark", "hold" if held else "unhold", *names]), "command_failed")

    def refresh(self) -> None:
        # An unrelated source may fail; the install says if that mattered.
        self._refreshed = _change(["apt-get", "update"]).output

    def download(self, packages: Mapping[str, str], folder: Path) -> dict[str, Path]:
        self.refresh()
        return apt_catalogue.download(packages, folder)

    def dry_run(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> Transaction:
        result, _options = _simulate(_words(archives, names, removing))
        if not result.ok:
            said = f"{result.output}\n{self._refreshed}"
            raise trouble.refusal(said, "apt", "package_conflict", apt_formats.errors(said))
        return apt_formats.transaction(result.stdout)

    def forget(self, names: Sequence[str]) -> None:
        if gone := sorted(set(names) - self.installed().keys()):
            _check(_change(["dpkg", "--purge", *gone]), "command_failed")

    def install(self, archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> None:
        finish_interrupted()
        wanted = _words(archives, names, removing)
        # The host may have changed since the set was staged.
        trial, favouring = _simulate(wanted)
        apt_formats.transaction(trial.stdout).refuse_removals_beyond(removing)
        # apt purges last, and the old driver's postrm would then delete the user that the new one has just added.
        result = _apt_get([*favouring, *INSTALL, *([] if archives or names else ["--purge"]), *wanted])
        unpacked = re.findall(r"^Unpacking ([^\s:]+):?(\S*)", result.output, re.MULTILINE)
        self.brought.update(apt_formats.qualified(name, built_for, self.architecture) for name, built_for in unpacked)
        if not result.ok and NOT_LISTED.search(result.output):  # Staging found it, so an index is missing now.
            said = f"{result.output}\n{self._refreshed}"
            raise trouble.refusal(said, "apt", "repository_unreachable", apt_formats.errors(said))
        _check(result, "install_failed")


def finish_interrupted() -> None:
    """After dpkg was interrupted, apt refuses to work until this is run."""
    if os.listdir("/var/lib/dpkg/updates"):
        _change(["dpkg", *KEEP_EDITED_FILES, "--configure", "--pending"])


def transact(arguments: Sequence[str]) -> None:
    _check(_apt_get(arguments), "install_failed")


def _apt_get(arguments: Sequence[str]) -> commands.Result:
    options = [f"-oDpkg::Options::={option}" for option in KEEP_EDITED_FILES]
    return _change(["apt-get", *options, "-oDpkg::Use-Pty=0", *arguments])


def _simulate(wanted: Sequence[str]) -> tuple[commands.Result, list[str]]:
    return dry_run_transaction(
        lambda more: commands.run(["apt-get", "--simulate", *more, *INSTALL, *wanted], timeout=300)
    )


def _words(archives: Sequence[Path], names: Sequence[str], removing: Sequence[str]) -> list[str]:
    return [*map(str, archives), *names, *(f"{name}-" for name in removing)]


def _change(argv: Sequence[str]) -> commands.Result:
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        result = transaction_log.run(argv, UNATTENDED)
        if result.ok or not trouble.LOCKED.search(result.output) or time.monotonic() > deadline:
            return result
        time.sleep(2)


def _check(result: commands.Result, code: str) -> None:
    if not result.ok:
        raise trouble.refusal(result.output, "apt", code, apt_formats.errors(result.output))
