"""The package files of the recorded sets, kept so that a rollback needs no repository."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..basics import files
from ..basics.findings import Refusal
from .model import Catalogue, PackageSet

ROOT = Path("/var/cache/baremetal-gpu")
MIB = 1 << 20


class Cache:
    def __init__(self, component: str, suffix: str) -> None:
        self._folder, self._suffix = ROOT / component, suffix

    def archives(self, package_set: PackageSet) -> dict[str, Path]:
        packages = package_set.packages.items()
        return {name: self._folder / f"{name}_{version.replace(':', '-')}{self._suffix}" for name, version in packages}

    def lacks(self, package_set: PackageSet) -> dict[str, str]:
        return {
            name: package_set.packages[name] for name, path in self.archives(package_set).items() if not path.exists()
        }

    def fill(self, package_set: PackageSet, catalogue: Catalogue) -> None:
        if lacking := self.lacks(package_set):
            partial = self._folder / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            files.make_folder(partial)
            try:
                fetched = catalogue.download(lacking, partial)
                for name in lacking:
                    fetched[name].rename(self.archives(package_set)[name])
            finally:
                shutil.rmtree(partial)

    def keep_only(self, sets: Iterable[PackageSet]) -> None:
        wanted = {path for each in sets for path in self.archives(each).values()}
        for path in set(self._folder.glob(f"*{self._suffix}")) - wanted:
            path.unlink()


def has_files_of(component: str, package_set: PackageSet) -> bool:
    """For callers that need no package manager otherwise."""
    return any(not Cache(component, suffix).lacks(package_set) for suffix in (".deb", ".rpm"))


def check_space(needs: Mapping[str, int]) -> None:
    """Refuse unless each folder's file system has the MiB named, added up where folders share one."""
    by_device: dict[int, list[str]] = {}
    for folder in filter(os.path.isdir, needs):
        by_device.setdefault(os.stat(folder).st_dev, []).append(folder)
    for folders in by_device.values():
        needed, free = sum(needs[folder] for folder in folders), shutil.disk_usage(folders[0]).free // MIB
        if free < needed:
            raise Refusal("disk_full", f"{' and '.join(folders)} need {needed} MiB, and have {free} MiB free.")
