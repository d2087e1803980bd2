"""Real apt, pointed at a scratch folder: reads repositories and makes dry runs without changing the host."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Finding, Refusal, some
from . import apt_formats, apt_sources, keys, trouble
from .model import Access, Build, Repository, Transaction

HELPER = "/usr/lib/apt/apt-helper"
# Explicit versions may go down and may replace held ones; callers check what a transaction removes.
INSTALL = ["install", "--yes", "--no-install-recommends", "--allow-downgrades", "--allow-change-held-packages"]
SCRATCH_CONFIG = """\
Dir::Etc::sourceparts "{0}/sources";
Dir::Etc::preferencesparts "{0}/preferences";
Dir::Etc::netrc "{0}/auth.conf";
Dir::State::lists "{0}/lists";
Dir::Cache "{0}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Log "{0}";
APT::Sandbox::User "root";
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::GzipIndexes "false";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def pin_path(component: str) -> str:
    # apt takes the first pin that matches, so this sorts before those of NVIDIA's pinning packages.
    return f"/etc/apt/preferences.d/00-baremetal-gpu-{component}"


def fetching(argv: Sequence[str], timeout: int) -> commands.Result:
    """Run a command that downloads. A proxy may hold a stale copy, so a mismatch gets one more try past it."""
    result = commands.run(argv, timeout)
    if trouble.MISMATCH.search(result.output):
        return commands.run([*argv, "-oAcquire::http::No-Cache=true"], timeout)
    return result


def download(packages: Mapping[str, str], folder: Path, options: Sequence[str] = ()) -> dict[str, Path]:
    names = [f"{name}={version}" for name, version in packages.items()]
    result = fetching(["env", f"--chdir={folder}", "apt-get", *options, "download", *names], timeout=3600)
    if not result.ok:
        is_gone = any(words in result.output for words in ("was not found", "Unable to locate", "find a source"))
        code = "version_unknown" if is_gone else "repository_unreachable"
        raise trouble.refusal(result.output, "apt-get", code, apt_formats.errors(result.output))
    found = {}
    for path in folder.glob("*.deb"):
        name, _version, built_for = path.stem.split("_")
        found[f"{name}:{built_for}" if f"{name}:{built_for}" in packages else name] = path
    return found


class AptCatalogue:
    def __init__(
        self, component: str, repository: Repository | None, access: Access, architecture: str, scratch: Path
    ) -> None:
        self._component, self._repository, self._access = component, repository, access
        self._architecture, self._scratch = architecture, scratch
        self._source = apt_sources.AptSource(component, repository, access, architecture)
        self._fetched: list[str] = []
        self._left_out: Finding | None = None

    def builds(self) -> Sequence[Build]:
        texts = (files.read(index) or "" for index in self._indexes())
        texts = texts if self._repository else (apt_formats.nvidia_stanzas(text) for text in texts)
        return [build for text in texts for build in apt_formats.builds(text, self._architecture)]

    def offers(self, name: str) -> bool:
        return bool(self._apt("apt-cache", "show", "--no-all-versions", name).stdout.strip())

    def refuse_if_incomplete(self) -> None:
        if self._left_out:
            raise Refusal.of(self._left_out)

    def streams(self) -> Sequence[str]:
        return []

    def source_files(self) -> Mapping[str, str | None]:
        return self._source.pending(self._key, self._updated)

    def simulate(self, wanted: Sequence[str], pins: Mapping[str, str], removing: Sequence[str]) -> Transaction:
        files.replace(self._scratch / "preferences/00", apt_formats.preferences(pins))
        names = [f"{name}={pins[name]}" if name in pins else name for name in wanted] + [
            f"{name}-" for name in removing
        ]
        result, _options = apt_sources.dry_run_transaction(
            lambda options: self._apt("apt-get", "--simulate", "--ignore-hold", *options, *INSTALL, *names),
            f"{self._scratch}/preferences",
        )
        if not result.ok:
            self.refuse_if_incomplete()
            raise trouble.refusal(result.output, "apt-get", "package_conflict", apt_formats.errors(result.output))
        return apt_formats.transaction(result.stdout)

    def download(self, packages: Mapping[str, str], folder: Path) -> dict[str, Path]:
        self._indexes()
        try:
            return download(packages, folder, [self._config])
        except Refusal as refusal:
            if refusal.finding.code == "version_unknown" and not self._repository:
                self.refuse_if_incomplete()
            raise

    def _apt(self, program: str, *arguments: str) -> commands.Result:
        self._indexes()
        return commands.run([program, self._config, *arguments], timeout=300)

    def _updated(self) -> str:
        self._indexes()
        return self._config

    @cached_property
    def _config(self) -> str:
        """Write the scratch configuration, and return the option that selects it."""
        repository = self._repository
        credentials = repository and apt_sources.credentials(repository, self._access)
        proxy = repository and apt_sources.proxy_settings(repository, self._access)
        files.replace(self._scratch / "auth.conf", (credentials or "") + files.read_value("/etc/apt/auth.conf"), 0o600)
        files.replace(self._scratch / "apt.conf", SCRATCH_CONFIG.format(self._scratch) + (proxy or ""))
        return f"--config-file={self._scratch}/apt.conf"

    def _key(self, repository: Repository) -> str:
        target = self._scratch / "download"
        if not target.exists():
            # apt's own downloader follows the host's proxy settings. A retry's message would hide the first cause.
            argv = [HELPER, self._config, "-oAcquire::Retries=0", "download-file", repository.key_url, str(target)]
            if not (result := commands.run(argv, timeout=300)).ok:
                said = result.stderr.partition("E: Download")[0]
                raise trouble.refusal(result.output, "apt", "repository_unreachable", said)
        return keys.trusted_key(repository, files.read(target) or "")

    def _indexes(self) -> list[str]:
        """Return the index files that `builds` reads, fetching every repository's on first use."""
        self._fetched = self._fetched or self._fetch()
        return self._fetched

    def _fetch(self) -> list[str]:
        repository = self._repository
        self._copy_host_settings()
        if repository and not self._source.declared_in:
            files.replace(self._scratch / "key.asc", self._key(repository))
            entry = apt_sources.source_entry(repository, f"{self._scratch}/key.asc")
            files.replace(self._scratch / "sources/added.sources", entry)
        update = fetching(["apt-get", self._config, "update"], timeout=900)  # An unrelated source may fail.
        if cause := trouble.of_host(update.output, "apt-get update"):
            raise Refusal.of(cause)
        self._left_out = trouble.of_repository(update.output, "apt-get update")
        columns = "--format=$(REPO_URI)\t$(FILENAME)\t$(ORIGIN)"
        listing = commands.run(["apt-get", self._config, "indextargets", columns, "Created-By: Packages"])
        found = [
            path
            for url, path, origin in (line.split("\t") for line in listing.stdout.splitlines())
            if (apt_formats.bare_url(url) == apt_formats.bare_url(repository.url) if repository else origin != "NVIDIA")
        ]
        if not found:
            said = apt_formats.about(update.output, repository.url) if repository else update.output
            untrusted = any(words in update.stderr for words in ("is not signed", "NO_PUBKEY", "Signed-By"))
            code = "repository_untrusted" if untrusted else "repository_unreachable"
            cause = trouble.refusal(said, "apt-get update", code, apt_formats.errors(update.stderr)).finding
            declared = f" The host declares it in {some(self._source.declared_in)}." if self._source.declared_in else ""
            raise Refusal(cause.code, cause.evidence + declared, remedy=cause.remedy)
        self._source.copy_priority(f"{self._scratch}/preferences", self._config)
        return found

    def _copy_host_settings(self) -> None:
        for folder in ("sources", "preferences", "lists/partial", "cache/archives/partial"):
            (self._scratch / folder).mkdir(parents=True, exist_ok=True)
        for path in self._source.others:
            shutil.copy(path, self._scratch / "sources")
        for path in set(filter(os.path.isfile, glob.glob("/etc/apt/preferences.d/*"))) - {pin_path(self._component)}:
            shutil.copy(path, self._scratch / "preferences")
