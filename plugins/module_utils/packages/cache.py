"""The package files of the recorded sets, kept so that a rollback needs no repository."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Refusal, some
from .model import Downloader, PackageSet

ROOT = Path("/var/cache/baremetal-gpu")
SEAL = ".sum"
"""Beside each file: its size, or DAMAGED, and its SHA-256. Files that an earlier release fetched have none."""
DAMAGED = "damaged"
# For a file without a seal: the checksums in a .deb's two archives, or the digests in an .rpm.
SELF_CHECKS = {
    ".deb": [["dpkg-deb", "--info"], ["dpkg-deb", "--contents"]],
    ".rpm": [["rpmkeys", "--checksig", "--nosignature"]],
}


class Cache:
    def __init__(self, component: str, suffix: str) -> None:
        self._folder, self._suffix = ROOT / component, suffix
        self._verified: set[Path] = set()

    def archives(self, package_set: PackageSet) -> dict[str, Path]:
        packages = package_set.packages.items()
        return {name: self._folder / f"{name}_{version}{self._suffix}".replace(":", "-") for name, version in packages}

    def lacks(self, package_set: PackageSet) -> dict[str, str]:
        """Return the packages that are absent, of the wrong size or known to be damaged. This reads none of them."""
        archives = self.archives(package_set).items()
        return {name: package_set.packages[name] for name, path in archives if not _looks_whole(path)}

    def verify(self, package_set: PackageSet) -> dict[str, str]:
        """Return the same after reading every file, and leave the verdicts for later runs."""
        for path in set(filter(Path.exists, self.archives(package_set).values())) - self._verified:
            checksum = _read_seal(path)[1]
            whole = digest(path) == checksum if checksum else self._passes_self_check(path)
            _write_seal(
                path, str(path.stat().st_size) if whole else DAMAGED, checksum or (digest(path) if whole else "")
            )
            self._verified.add(path)
        return self.lacks(package_set)

    def fill(self, package_set: PackageSet, source: Downloader) -> None:
        if not (lacking := self.lacks(package_set)):
            return
        archives, partial = self.archives(package_set), self._folder / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        files.make_folder(partial)
        try:
            fetched = source.download(lacking, partial)
            for name in lacking:
                _write_seal(archives[name], str(fetched[name].stat().st_size), digest(fetched[name]))
                fetched[name].rename(archives[name])
                self._verified.add(archives[name])
        except Refusal as refusal:
            damaged = [str(archives[name]) for name in lacking if archives[name].exists()]
            if damaged and refusal.finding.code in ("version_unknown", "repository_unreachable"):
                evidence = f"Damaged: {some(damaged)}. Fetching it again failed: {refusal.finding.evidence}"
                raise Refusal("package_damaged", evidence) from refusal
            raise
        finally:
            shutil.rmtree(partial)

    def mend(self, package_set: PackageSet, source: Downloader) -> None:
        self.verify(package_set)
        self.fill(package_set, source)

    def require(self, package_set: PackageSet) -> None:
        if lacking := self.verify(package_set):
            paths = (str(self.archives(package_set)[name]) for name in lacking)
            raise Refusal("package_damaged", f"Damaged or absent: {some(paths)}.")

    def keep_only(self, sets: Iterable[PackageSet]) -> None:
        wanted = {name for each in sets for path in self.archives(each).values() for name in (path, _seal(path))}
        for path in {*self._folder.glob(f"*{self._suffix}"), *self._folder.glob(f"*{SEAL}")} - wanted:
            path.unlink()

    def _passes_self_check(self, path: Path) -> bool:
        return all(commands.run([*argv, str(path)], timeout=600).ok for argv in SELF_CHECKS[self._suffix])


def has_files_of(component: str, package_set: PackageSet) -> bool:
    """For callers that need no package manager otherwise."""
    return any(not Cache(component, suffix).lacks(package_set) for suffix in SELF_CHECKS)


def _looks_whole(path: Path) -> bool:
    return path.exists() and _read_seal(path)[0] in ("", str(path.stat().st_size))


def _seal(path: Path) -> Path:
    return path.with_name(path.name + SEAL)


def _read_seal(path: Path) -> tuple[str, str]:
    size, _space, checksum = files.read_value(_seal(path)).partition(" ")
    return size, checksum


def _write_seal(path: Path, size: str, checksum: str) -> None:
    files.replace_all({str(_seal(path)): f"{size} {checksum}\n"})


def digest(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as stream:
        while piece := stream.read(1 << 20):
            checksum.update(piece)
    return checksum.hexdigest()
