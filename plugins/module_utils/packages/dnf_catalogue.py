"""Real dnf, pointed at a scratch folder: reads repositories and makes dry runs without changing the host."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Refusal
from . import dnf_formats, dnf_sources, keys, trouble
from .dnf_formats import QUERY_FORMAT
from .download import fetch_text
from .model import Access, Build, Repository, Transaction

# At the limit for kernels, new headers would push out those of an older kernel.
INSTALL = [
    "install",
    "--allowerasing",
    *(f"--setopt={name}=0" for name in ("install_weak_deps", "clean_requirements_on_remove", "installonly_limit")),
]


def refusal(result: commands.Result, otherwise: str) -> Refusal:
    return trouble.refusal(result.output, "dnf", otherwise, dnf_formats.errors(result.output))


def download(packages: Mapping[str, str], folder: Path, options: Sequence[str]) -> dict[str, Path]:
    names = [f"{name}-{version}" for name, version in packages.items()]
    where = [f"--destdir={folder}", f"--arch={os.uname().machine},noarch"]
    if not (result := commands.run(["dnf", *options, "download", *where, *names], timeout=3600)).ok:
        raise refusal(result, "repository_unreachable")
    return {path.name.rsplit("-", 2)[0]: path for path in folder.glob("*.rpm")}


class DnfCatalogue:
    def __init__(self, component: str, repository: Repository, access: Access, scratch: Path) -> None:
        self._repository, self._access, self._scratch = repository, access, scratch
        self._source = dnf_sources.DnfSource(component, repository, access)
        self._id = self._source.id

    def builds(self) -> Sequence[Build]:
        return self._builds

    def offers(self, name: str) -> bool:
        subject = f"--whatprovides={name}" if " = " in name else name
        found = self._dnf("repoquery", "--assumeyes", f"--queryformat={QUERY_FORMAT}", subject)
        return bool(dnf_formats.versions(found.stdout))

    def refuse_if_incomplete(self) -> None:
        result = self._dnf("makecache", "--assumeyes")
        if not result.ok:
            raise refusal(result, "repository_unreachable")
        if cause := trouble.of_repository(result.output, "dnf"):  # Of a repository that may be skipped.
            raise Refusal.of(cause)

    def streams(self) -> Sequence[str]:
        return dnf_formats.streams(
            self._dnf("module", "list", "--quiet", f"--repo={self._id}", dnf_formats.MODULE).stdout
        )

    def source_files(self) -> Mapping[str, str | None]:
        return self._source.pending(lambda: self._key, self.builds)

    def simulate(self, wanted: Sequence[str], pins: Mapping[str, str], removing: Sequence[str]) -> Transaction:
        # Hiding a build that is installed would stop dnf from replacing it.
        present = dnf_formats.versions(commands.must(dnf_formats.LIST_INSTALLED))
        unwanted = [each for each in self._builds if pins.get(each.name, each.version) != each.version]
        hidden = dnf_formats.exclusions(each for each in unwanted if (each.name, each.version) not in present)
        names = [dnf_formats.exact(name, pins[name]) if name in pins else name for name in wanted]
        self._dnf("makecache", "--assumeyes")  # Accepts the keys of signed indexes, which --assumeno would refuse.
        result = self._dnf(*INSTALL, "--assumeno", *hidden, *names)
        if not result.ok and "Transaction Summary" not in result.stdout:
            raise refusal(result, "package_conflict")
        trial = dnf_formats.transaction(result.stdout)
        return Transaction(trial.installs, sorted({*trial.removals, *removing}))

    def download(self, packages: Mapping[str, str], folder: Path) -> dict[str, Path]:
        if gone := [
            f"{name} {version}" for name, version in packages.items() if Build(name, version) not in self._builds
        ]:
            raise Refusal("version_unknown", f"The repository has no {gone[0]}.")
        archives = download(packages, folder, [*self._options, f"--repo={self._id}"])
        if self._repository.signs_packages:
            self._check_signatures(list(archives.values()))
        return archives

    def _check_signatures(self, archives: list[Path]) -> None:
        """dnf checks none on download, and by default none on packages that it installs from files."""
        rpmkeys = ["rpmkeys", f"--dbpath={self._scratch}/keys"]
        files.replace(self._scratch / "key.asc", self._key)
        commands.must([*rpmkeys, "--import", f"{self._scratch}/key.asc"])
        for archive in archives:
            verdict = commands.run([*rpmkeys, "--checksig", str(archive)], timeout=300)
            if not verdict.ok or "signatures OK" not in verdict.stdout:
                if cause := trouble.of_repository(verdict.output, "rpmkeys"):
                    raise Refusal.of(cause)
                raise Refusal(
                    "repository_untrusted", f"{archive.name} is not signed by {self._repository.fingerprint}."
                )

    @cached_property
    def _key(self) -> str:
        proxy = re.findall(r"^proxy\s*=\s*(http\S+)", files.read_value("/etc/dnf/dnf.conf"), re.MULTILINE)
        return keys.trusted_key(
            self._repository, fetch_text(self._repository.key_url, self._access, "".join(proxy[-1:]))
        )

    @cached_property
    def _builds(self) -> list[Build]:
        strict = f"--setopt={self._id}.skip_if_unavailable=0"
        result = self._dnf("repoquery", "--assumeyes", f"--repo={self._id}", strict, f"--queryformat={QUERY_FORMAT}")
        if not result.ok:
            raise refusal(result, "repository_untrusted" if "GPG" in result.stderr else "repository_unreachable")
        return [Build(name, version) for name, version in dnf_formats.versions(result.stdout)]

    def _dnf(self, *arguments: str) -> commands.Result:
        return commands.run(["dnf", *self._options, *arguments], timeout=900)

    @cached_property
    def _options(self) -> list[str]:
        """Set the scratch folder up, and return the options that select it."""
        repositories = self._scratch / "repos"
        repositories.mkdir(exist_ok=True)
        for path in self._source.others:
            shutil.copy(path, repositories)
        if not self._source.reused:
            files.replace(self._scratch / "key.asc", self._key)
            entry = dnf_sources.repository_file(self._id, self._repository, self._access, f"{self._scratch}/key.asc")
            files.replace(repositories / "added.repo", entry)
        folders = {"reposdir": repositories, **dict.fromkeys(("cachedir", "logdir"), self._scratch)}
        # Whatever stream or locks the host has now must not hide the other versions.
        unfiltered = [f"--setopt={self._id}.module_hotfixes=1", "--disableplugin=versionlock", dnf_sources.UNLIMITED]
        return [*(f"--setopt={name}={folder}" for name, folder in folders.items()), *unfiltered]
