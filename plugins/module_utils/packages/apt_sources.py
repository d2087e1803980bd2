"""The files that make a repository one of apt's sources."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from ..basics import files
from ..basics.files import MANAGED, Secret
from . import keys
from .apt_formats import bare_url, stanzas
from .model import Access, Repository


class OwnFiles(NamedTuple):
    key: str
    credentials: str
    proxy: str
    source: str


def own_files(component: str) -> OwnFiles:
    name = f"baremetal-gpu-{component}"
    return OwnFiles(
        f"/etc/apt/keyrings/{name}.asc",
        f"/etc/apt/auth.conf.d/{name}.conf",
        f"/etc/apt/apt.conf.d/90{name}",
        f"/etc/apt/sources.list.d/{name}.sources",
    )


class AptSource:
    def __init__(self, component: str, repository: Repository | None, access: Access, architecture: str) -> None:
        self._repository, self._access, self._architecture = repository, access, architecture
        self._own = own_files(component)

    @cached_property
    def others(self) -> list[str]:
        """The host's source files, without ours."""
        parts = glob.glob("/etc/apt/sources.list.d/*.list") + glob.glob("/etc/apt/sources.list.d/*.sources")
        return sorted(path for path in parts if path != self._own.source)

    @cached_property
    def declared_in(self) -> list[str]:
        url = self._repository and bare_url(self._repository.url)
        paths = ["/etc/apt/sources.list", *self.others]
        return [path for path in paths if url in source_urls(path, files.read(path) or "", self._architecture)]

    def pending(self, fetch_key: Callable[[Repository], str]) -> dict[str, str | None]:
        """Return the files that differ from what the host needs."""
        own, repository = self._own, self._repository
        wanted: dict[str, str | None] = dict.fromkeys(own)
        if repository:
            wanted[own.credentials] = credentials(repository, self._access)
            wanted[own.proxy] = proxy_settings(repository, self._access)
        # A second entry with another key would break every use of apt on the host.
        if repository and not self.declared_in:
            wanted[own.source] = source_entry(repository, own.key)
            key = files.read(own.key) or ""
            wanted[own.key] = key if keys.fingerprints(key) == [repository.fingerprint] else fetch_key(repository)
        return files.differing(wanted)


def source_entry(repository: Repository, key_path: str) -> str:
    return f"{MANAGED}Types: deb\nURIs: {repository.url}/\nSuites: /\nSigned-By: {key_path}\n"


def credentials(repository: Repository, access: Access) -> Secret | None:
    # The key may lie outside the repository's own folder.
    places = dict.fromkeys((repository.url, repository.key_url))
    lines = [f"machine {url} login {access.username} password {access.password}\n" for url in places]
    return Secret(MANAGED + "".join(lines)) if access.username else None


def proxy_settings(repository: Repository, access: Access) -> Secret | None:
    places = dict.fromkeys((url.scheme, url.hostname) for url in map(urlsplit, (repository.url, repository.key_url)))
    lines = [f'Acquire::{scheme}::Proxy::{host} "{access.proxy}";\n' for scheme, host in places if host]
    return Secret(MANAGED + "".join(lines)) if access.proxy else None


def source_urls(path: str, text: str, architecture: str) -> set[str]:
    """Return the enabled binary repositories of a .list or .sources file, without scheme or final slash."""
    if path.endswith(".sources"):
        enabled = [
            each
            for each in stanzas(text)
            if each.get("enabled", "yes") != "no" and "deb" in each.get("types", "").split()
        ]
        urls = [url for each in enabled for url in each.get("uris", "").split()]
    else:
        urls = re.findall(r"^[ \t]*deb[ \t]+(?:\[[^\]]*\][ \t]*)?(\S+)", text, re.MULTILINE)
    return {bare_url(url.replace("$(ARCH)", architecture)) for url in urls}
