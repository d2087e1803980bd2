"""Updates with dnf."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..basics import commands, versions
from ..basics.findings import Refusal, some
from ..packages import dnf_catalogue, dnf_formats, transaction_log
from .model import Update

# Each kernel's builds of these are installed beside the others'.
OF_ONE_KERNEL = re.compile(r"kernel(-64k|-rt|-uek)?(-core|-modules.*|-devel|-uki-virt)?")
KERNEL_PATTERNS = ["kernel", *(f"kernel-{each}*" for each in ("core", "modules", "devel", "uki", "64k", "rt", "uek"))]
INSTALL = ["install", "--setopt=install_weak_deps=0", "--setopt=clean_requirements_on_remove=0"]


def listed(listing: str, machine: str) -> list[tuple[str, str]]:
    """Read lines of name, architecture and version. A package of another architecture has that in its name."""
    rows = re.findall(r"^ ?(\S+)\s+(\w+)\s+(?:0:|\(none\):)?(\d\S*-\S+)", listing, re.MULTILINE)
    return [(name if arch in (machine, "noarch") else f"{name}:{arch}", version) for name, arch, version in rows]


def tables(output: str, machine: str) -> dict[str, list[tuple[str, str]]]:
    """Read what dnf prints before it asks, by the first word of each heading."""
    found: dict[str, list[tuple[str, str]]] = {}
    for heading, rows in re.findall(r"^([A-Z][a-z]+ing)[^:\n]*:\n((?: .*\n)*)", output, re.MULTILINE):
        found.setdefault(heading, []).extend(listed(rows, machine))
    return found


def spelt(name: str, version: str) -> str:
    name, _colon, arch = name.partition(":")
    return name + (f"-{version}" if version else "") + (f".{arch}" if arch else "")


class DnfUpdater:
    suffix = ".rpm"

    def __init__(self, folder: Path) -> None:
        self._machine = os.uname().machine
        self._options = [f"--setopt=cachedir={folder}", f"--setopt=logdir={folder}", "--setopt=keepcache=1"]

    def refresh(self) -> str:
        result = commands.run(["dnf", *self._options, "--assumeyes", "--refresh", "makecache"], timeout=900)
        if not result.ok:
            raise dnf_catalogue.refusal(result, "repository_unreachable")
        return dnf_formats.errors(result.output) if "Ignoring repositories" in result.output else ""

    def installed(self) -> dict[str, str]:
        return dict(sorted(self._every_build(), key=lambda each: versions.numbers(each[1])))

    def upgrades(self, security: bool, phased: bool) -> dict[str, str]:
        found, installed = self._simulate("upgrade", "--nobest", *["--security"] * security), self.installed()
        return {name: version for name, version in found.packages.items() if name in installed}

    def owners(self, paths: Sequence[str]) -> list[str]:
        listing = commands.run(["rpm", "--query", "--file", "--queryformat=%{name}\n", *paths]).stdout
        return [line for line in listing.splitlines() if " " not in line]

    def kernel_packages(self, release: str, like: str) -> dict[str, str]:
        builds, version = self._every_build(), self._version_of(release)
        names = [name for name, each in builds if self.is_part_of_kernel(name, each, like)] or ["kernel"]
        return {name: version for name in names if (name, version) not in builds}

    def release_of(self, name: str, version: str) -> str:
        return self._images.get((name, version), "")

    def is_part_of_kernel(self, name: str, version: str, release: str = "") -> bool:
        is_member = OF_ONE_KERNEL.fullmatch(name)
        return bool(is_member) and (not release or version == self._version_of(release))

    def resolve(
        self, wanted: Mapping[str, str], versions: Mapping[str, str], still: Collection[str], kernels: bool
    ) -> Update:
        if not wanted:
            return Update()
        # A dependency must not take a newer build than the rollout's.
        query = ["--cacheonly", "repoquery", "--quiet", f"--queryformat={dnf_formats.QUERY_FORMAT}"]
        pinned = [spelt(name, "") for name in versions if name not in wanted]
        builds = listed(self._dnf(*query, *pinned).stdout, self._machine) if pinned else []
        present = self._every_build()
        barred = [spelt(*each) for each in builds if each[1] != versions.get(each[0]) and each not in present]
        barred += [*(spelt(name, "") for name in still), *(() if kernels else KERNEL_PATTERNS)]
        excludes = [f"--exclude={each}" for each in barred]
        return self._simulate(*INSTALL, "--nobest", "--skip-broken", *excludes, *_names(wanted))

    def download(self, update: Update) -> None:
        # dnf checks the signatures here, and again when it installs.
        argv = ["--assumeyes", "--setopt=metadata_expire=-1", *INSTALL, "--downloadonly", *_names(update.packages)]
        if not (result := commands.run(["dnf", *self._options, *argv], timeout=3600)).ok:
            raise dnf_catalogue.refusal(result, "repository_unreachable")

    def check(self, update: Update) -> None:
        due = self._due(update, update.packages)
        found = self._simulate(*INSTALL, *due) if due else Update()
        others = [name for name, version in found.packages.items() if update.packages.get(name) != version]
        if others := others + [each for each in found.removals if each not in update.removals]:
            raise Refusal("package_conflict", f"The update would now also change {some(others)}.")

    def install(self, update: Update, packages: Mapping[str, str]) -> None:
        self.check(update)
        if due := self._due(update, packages):
            self._change("--cacheonly", *INSTALL, *due)

    def remove(self, packages: Mapping[str, str]) -> None:
        if present := dict(each for each in self._every_build() if each in packages.items()):
            self._change("--cacheonly", "remove", "--noautoremove", *_names(present))

    def _due(self, update: Update, packages: Mapping[str, str]) -> list[str]:
        """Name no package that someone else has moved meanwhile, since that could take it back."""
        now, present = self.installed(), self._every_build()
        return [
            spelt(name, version)
            for name, version in packages.items()
            if (name, version) not in present
            and (OF_ONE_KERNEL.fullmatch(name) or now.get(name) == update.before.get(name))
        ]

    def _version_of(self, release: str) -> str:
        known = (version for (_name, version), each in self._images.items() if each == release)
        return next(known, release.partition("+")[0].removesuffix(f".{self._machine}"))

    @cached_property
    def _images(self) -> dict[tuple[str, str], str]:
        """The release that each kernel's image, installed or on offer, gives as its own."""
        query = ["--cacheonly", "repoquery", "--quiet", "--whatprovides=kernel-uname-r"]
        query.append("--queryformat=@ %{name} %{version}-%{release}\n%{provides}\n")
        listing = "".join(self._dnf(*query, *where).stdout for where in ([], ["--installed"]))
        found = re.findall(r"^@ (\S+) (\S+)\n(?:[^@].*\n)*?kernel-uname-r = (\S+)", listing, re.MULTILINE)
        return {(name, version): release for name, version, release in found}

    def _every_build(self) -> list[tuple[str, str]]:
        return listed(commands.must(dnf_formats.LIST_INSTALLED), self._machine)

    def _simulate(self, *arguments: str) -> Update:
        result = self._dnf("--cacheonly", "--assumeno", *arguments)
        if not result.ok and "Transaction Summary" not in result.stdout:
            raise dnf_catalogue.refusal(result, "package_conflict")
        rows, installed = tables(result.stdout, self._machine), self.installed()
        if downgrades := rows.get("Downgrading"):
            raise Refusal("package_conflict", f"The update would downgrade {some(dict(downgrades))}.")
        upgraded = dict(rows.get("Upgrading", []))
        update = Update({**dict(rows.get("Installing", [])), **upgraded}, {each: installed[each] for each in upgraded})
        replaced = re.findall(r"^\s+replacing\s+(\S+)\.\w+ ", result.stdout, re.MULTILINE)
        obsolete = [name for name in replaced if name not in update.packages]
        return replace(update, removals=[*(spelt(*each) for each in rows.get("Removing", [])), *obsolete])

    def _dnf(self, *arguments: str) -> commands.Result:
        return commands.run(["dnf", *self._options, *arguments], timeout=900)

    def _change(self, *arguments: str) -> None:
        if not (result := transaction_log.run(["dnf", *self._options, "--assumeyes", *arguments], {})).ok:
            raise dnf_catalogue.refusal(result, "install_failed")


def _names(packages: Mapping[str, str]) -> list[str]:
    return [spelt(name, version) for name, version in packages.items()]
