"""The files that make a repository one of dnf's sources."""

from __future__ import annotations

import configparser
import glob
import os
from collections.abc import Callable

from ..basics import files
from ..basics.files import MANAGED, Secret
from . import keys
from .model import Access, Repository


def own_files(component: str) -> tuple[str, str]:
    return f"/etc/pki/rpm-gpg/baremetal-gpu-{component}.asc", f"/etc/yum.repos.d/baremetal-gpu-{component}.repo"


class DnfSource:
    def __init__(self, component: str, repository: Repository, access: Access) -> None:
        self._repository, self._access = repository, access
        self._key_path, self._repo_path = own_files(component)
        self.others = sorted(set(glob.glob("/etc/yum.repos.d/*.repo")) - {self._repo_path})
        machine = os.uname().machine
        found = [name for path in self.others for name in declared(files.read(path) or "", repository.url, machine)]
        self.reused = bool(found)
        self.id = found[0] if found else f"baremetal-gpu-{component}"

    def pending(self, fetch_key: Callable[[], str]) -> dict[str, str | None]:
        """Return the files that differ from what the host needs."""
        if self.reused:
            return files.differing({self._key_path: None, self._repo_path: None})
        key = files.read(self._key_path) or ""
        entry = repository_file(self.id, self._repository, self._access, self._key_path)
        current = keys.fingerprints(key) == [self._repository.fingerprint]
        return files.differing({self._key_path: key if current else fetch_key(), self._repo_path: entry})


def repository_file(identifier: str, repository: Repository, access: Access, key_path: str) -> str:
    checks = {"gpgcheck": int(repository.signs_packages), "repo_gpgcheck": int(not repository.signs_packages)}
    settings = {"name": identifier, "baseurl": repository.url, "gpgkey": f"file://{key_path}", **checks}
    secrets = {name: value for name, value in vars(access).items() if value}
    lines = "".join(f"{name}={value}\n" for name, value in {**settings, "skip_if_unavailable": 1, **secrets}.items())
    return (Secret if secrets else str)(f"{MANAGED}[{identifier}]\n{lines}")


def declared(text: str, url: str, machine: str) -> list[str]:
    """Return the ids of the enabled repositories in a .repo file that have this address."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return []
    return [
        name
        for name, section in parser.items()
        if section.get("enabled", "1").lower() in ("1", "true", "yes")
        and url.rstrip("/")
        in (each.rstrip("/") for each in section.get("baseurl", "").replace("$basearch", machine).split())
    ]
