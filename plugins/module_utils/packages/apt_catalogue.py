"""Real apt, pointed at a scratch folder: reads repositories and tries transactions without changing the host."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Refusal, quote
from . import apt_formats, keys
from .model import Build, Repository, Transaction

HELPER = "/usr/lib/apt/apt-helper"
# Explicit versions may go down and may replace held ones; callers check what a transaction removes.
INSTALL = ["install", "--yes", "--no-install-recommends", "--allow-downgrades", "--allow-change-held-packages"]
SCRATCH_CONFIG = """\
Dir::Etc::sourceparts "{0}/sources";
Dir::Etc::preferencesparts "{0}/preferences";
Dir::State::lists "{0}/lists";
Dir::Cache "{0}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Log "{0}";
APT::Sandbox::User "root";
Debug::NoLocking "true";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def pin_path(component: str) -> str:
    # apt takes the first pin that matches, so this sorts before those of NVIDIA's pinning packages.
    return f"/etc/apt/preferences.d/00-baremetal-gpu-{component}"


class AptCatalogue:
    def __init__(self, repository: Repository, architecture: str, scratch: Path) -> None:
        self._repository = repository
        self._architecture = architecture
        self._scratch = scratch
        self._fetched: list[str] = []
        self._source_path = f"/etc/apt/sources.list.d/baremetal-gpu-{repository.name}.sources"
        self._key_path = f"/etc/apt/keyrings/baremetal-gpu-{repository.name}.asc"

    def builds(self) -> Sequence[Build]:
        return [
            build
            for index in self._indexes()
            for build in apt_formats.builds(commands.must([HELPER, "cat-file", index]), self._architecture)
        ]

    def offers(self, name: str) -> bool:
        return bool(self._apt("apt-cache", "show", "--no-all-versions", name).stdout.strip())

    def source_files(self) -> Mapping[str, str | None]:
        if self._already_declared:
            # A second entry with another key would break every use of apt on the host.
            return files.differing({self._source_path: None, self._key_path: None})
        entry = apt_formats.source_entry(self._repository, self._key_path)
        key_is_current = keys.fingerprints(files.read(self._key_path) or "") == [self._repository.fingerprint]
        if key_is_current and files.read(self._source_path) == entry:
            return {}
        self._indexes()  # Only a repository that works may become one of the host's sources.
        return files.differing({self._key_path: self._key, self._source_path: entry})

    def simulate(self, wanted: Sequence[str], pins: Mapping[str, str], removing: Sequence[str]) -> Transaction:
        files.replace(self._scratch / "preferences/00", apt_formats.preferences(pins))
        names = [f"{name}={pins[name]}" if name in pins else name for name in wanted]
        result = self._apt(
            "apt-get", "--simulate", "--ignore-hold", *INSTALL, *names, *(f"{name}-" for name in removing)
        )
        if not result.ok:
            raise Refusal("package_conflict", f"apt-get says {quote(apt_formats.errors(result.output))}.")
        return apt_formats.transaction(result.stdout)

    def download(self, packages: Mapping[str, str], folder: Path) -> None:
        names = [f"{name}={version}" for name, version in packages.items()]
        config = f"--config-file={self._prepared()}"
        result = commands.run(["env", f"--chdir={folder}", "apt-get", config, "download", *names], timeout=3600)
        if not result.ok:
            raise Refusal("repository_unreachable", f"apt-get says {quote(apt_formats.errors(result.output))}.")

    def _apt(self, program: str, *arguments: str) -> commands.Result:
        return commands.run([program, f"--config-file={self._prepared()}", *arguments], timeout=300)

    def _prepared(self) -> Path:
        self._indexes()
        return self._scratch / "apt.conf"

    @cached_property
    def _other_sources(self) -> list[str]:
        parts = glob.glob("/etc/apt/sources.list.d/*.list") + glob.glob("/etc/apt/sources.list.d/*.sources")
        return [path for path in parts if path != self._source_path]

    @cached_property
    def _already_declared(self) -> bool:
        return any(
            apt_formats.bare_url(self._repository.url)
            in apt_formats.source_urls(path, files.read(path) or "", self._architecture)
            for path in ["/etc/apt/sources.list", *self._other_sources]
        )

    @cached_property
    def _key(self) -> str:
        target = self._scratch / "download"
        # apt's own downloader follows the host's proxy and credential settings.
        options = ["-oAPT::Sandbox::User=root", "-oAcquire::Retries=0"]  # A retry's message hides the first cause.
        result = commands.run([HELPER, *options, "download-file", self._repository.key_url, str(target)], timeout=300)
        if not result.ok:
            raise Refusal("repository_unreachable", f"apt says {quote(result.stderr.partition('E: Download')[0])}.")
        return keys.trusted_key(self._repository, files.read(target) or "")

    def _indexes(self) -> list[str]:
        """Return the added repository's index files, fetching every repository's on first use."""
        self._fetched = self._fetched or self._fetch()
        return self._fetched

    def _fetch(self) -> list[str]:
        for folder in ("sources", "preferences", "lists/partial", "cache/archives/partial"):
            (self._scratch / folder).mkdir(parents=True, exist_ok=True)
        for path in self._other_sources:
            os.symlink(path, self._scratch / "sources" / os.path.basename(path))
        for path in set(glob.glob("/etc/apt/preferences.d/*")) - {pin_path(self._repository.name)}:
            shutil.copy(path, self._scratch / "preferences")
        if not self._already_declared:
            files.replace(self._scratch / "key.asc", self._key)
            entry = apt_formats.source_entry(self._repository, f"{self._scratch}/key.asc")
            files.replace(self._scratch / "sources/added.sources", entry)
        files.replace(self._scratch / "apt.conf", SCRATCH_CONFIG.format(self._scratch))
        apt_get = ["apt-get", f"--config-file={self._scratch}/apt.conf"]
        update = commands.run([*apt_get, "update"], timeout=900)  # An unrelated source may fail.
        listing = commands.run([*apt_get, "indextargets", "--format=$(REPO_URI) $(FILENAME)", "Created-By: Packages"])
        targets = [line.split(" ", 1) for line in listing.stdout.splitlines()]
        found = [
            path for url, path in targets if apt_formats.bare_url(url) == apt_formats.bare_url(self._repository.url)
        ]
        if not found:
            unsigned = "is not signed" in update.stderr or "NO_PUBKEY" in update.stderr
            evidence = f"apt-get update says {quote(apt_formats.errors(update.stderr))}."
            raise Refusal("repository_untrusted" if unsigned else "repository_unreachable", evidence)
        return found
