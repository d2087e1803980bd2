"""The files that make a repository one of apt's sources."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from ..basics import commands, files
from ..basics.files import MANAGED, Secret
from ..basics.findings import Refusal
from . import keys
from .apt_formats import bare_url, stanzas
from .model import Access, Repository

FOLDER = "/etc/apt"
LOW_PRIORITY = 50
"""Below the 100 of an installed package, so that nothing is upgraded from the repository, but above 0."""


class OwnFiles(NamedTuple):
    key: str
    credentials: str
    proxy: str
    source: str
    priority: str


def paths(component: str) -> OwnFiles:
    name = f"baremetal-gpu-{component}"
    return OwnFiles(
        f"{FOLDER}/keyrings/{name}.asc",
        f"{FOLDER}/auth.conf.d/{name}.conf",
        f"{FOLDER}/apt.conf.d/90{name}",
        f"{FOLDER}/sources.list.d/{name}.sources",
        # The first pin that matches wins, so this yields to the site's and to that of NVIDIA's cuda-keyring.
        f"{FOLDER}/preferences.d/zz-{name}",
    )


def own_files(component: str) -> list[str]:
    """Return the files that may be removed. The key is the user's once an entry of theirs names it."""
    own = paths(component)
    theirs = (files.read(path) or "" for path in (f"{FOLDER}/sources.list", *_other_parts(own)))
    shared = any(re.search(rf"^[^#\n]*{re.escape(own.key)}", text, re.MULTILINE) for text in theirs)
    return [path for path in own if not (shared and path == own.key)]


class AptSource:
    def __init__(self, component: str, repository: Repository | None, access: Access, architecture: str) -> None:
        self._repository, self._access, self._architecture = repository, access, architecture
        self._component, self._own = component, paths(component)

    @cached_property
    def others(self) -> list[str]:
        """The host's source files, without ours."""
        return _other_parts(self._own)

    @cached_property
    def declared_in(self) -> list[str]:
        url = self._repository and bare_url(self._repository.url)
        candidates = [f"{FOLDER}/sources.list", *self.others]
        return [path for path in candidates if url in source_urls(path, files.read(path) or "", self._architecture)]

    def pending(self, fetch_key: Callable[[Repository], str], update: Callable[[], str]) -> dict[str, str | None]:
        """Return the files that differ from what the host needs.

        `update` fetches the indexes into a scratch folder or refuses, and returns the option that selects that folder.
        """
        own, repository = self._own, self._repository
        wanted: dict[str, str | None] = dict.fromkeys(own_files(self._component))
        if not repository:
            return files.differing(wanted)
        wanted[own.credentials] = credentials(repository, self._access)
        wanted[own.proxy] = proxy_settings(repository, self._access)
        if not self.declared_in:
            key = files.read(own.key) or ""
            wanted[own.key] = key if keys.fingerprints(key) == [repository.fingerprint] else fetch_key(repository)
        is_listed = bare_url(repository.url) in source_urls(
            own.source, files.read(own.source) or "", self._architecture
        )
        # Only a repository that works may become one of the host's sources.
        is_new = any(files.differing(wanted).values()) or not (is_listed or self.declared_in)
        scratch = update() if is_new else ""
        if not self.declared_in:
            wanted[own.source] = source_entry(repository, own.key)
            wanted[own.priority] = self.priority([scratch]) if is_new else files.read(own.priority) or self.priority([])
            if not wanted[own.priority]:
                with suppress(Refusal):  # An entry that release 0.1.0 wrote, whose repository may be out of reach.
                    wanted[own.priority] = self.priority([update()])
        return files.differing(wanted)

    def priority(self, options: Sequence[str]) -> str | None:
        """Return the preferences that keep the repository from displacing others, or None if it has no index."""
        columns = "--format=$(REPO_URI)\t$(ORIGIN)\t$(LABEL)"
        listing = commands.run(["apt-get", *options, "indextargets", columns, "Created-By: Packages"]).stdout
        return low_priority(listing, self._repository.url) if self._repository else None

    def copy_priority(self, folder: str, option: str) -> None:
        """Give a scratch folder's preferences, which `option` selects, the priority that the host will have."""
        wanted = None if self.declared_in else self.priority([option])
        files.replace(f"{folder}/{os.path.basename(self._own.priority)}", wanted)


def low_priority(listing: str, url: str) -> str | None:
    """apt can tell repositories on one server apart only by what their Release files say."""
    rows = [row for row in (line.split("\t") for line in listing.splitlines()) if len(row) == 3]
    ours = next((row for row in rows if bare_url(row[0]) == bare_url(url)), None)
    if not ours:
        return None
    # A field that is not set stays a $(NAME). A pin has no way to quote a comma or a pattern.
    fields = {at: ours[at] for at in (1, 2) if re.fullmatch(r"\w[^,*?\[]*", ours[at])}
    others = [row for row in rows if bare_url(row[0]) != bare_url(url)]
    if not fields or any(all(row[at].lower() == value.lower() for at, value in fields.items()) for row in others):
        return (
            f"{MANAGED}# Its Release file does not tell this repository from the others, so it keeps apt's priority.\n"
        )
    release = ",".join(f"{'o' if at == 1 else 'l'}={value}" for at, value in fields.items())
    return f"{MANAGED}Package: *\nPin: release {release}\nPin-Priority: {LOW_PRIORITY}\n"


def dry_run_transaction(
    run: Callable[[list[str]], commands.Result], preferences: str = ""
) -> tuple[commands.Result, list[str]]:
    """Simulate with `run`, and return the result with the options that gave it.

    A driver may need a newer dkms than the distribution has. Only then may NVIDIA's repository replace that.
    """
    result = run([])
    folder, name = os.path.split(paths("driver").priority)
    text = files.read(f"{preferences or folder}/{name}") or ""
    if not result.ok and (pin := re.search(r"^Pin: release (.+)", text, re.MULTILINE)):
        options = [f"--target-release={pin[1]}"]
        if (favoured := run(options)).ok:
            return favoured, options
    return result, []


def source_entry(repository: Repository, key_path: str) -> str:
    # NVIDIA's own entries have the suite "/", and two entries of one source with different keys break all of apt.
    # To apt "./" is another source. NVIDIA's servers take such paths, since its indexes name each package that way.
    return f"{MANAGED}Types: deb\nURIs: {repository.url}/\nSuites: ./\nSigned-By: {key_path}\n"


def credentials(repository: Repository, access: Access) -> Secret | None:
    # The key may lie outside the repository's own folder.
    places = dict.fromkeys((repository.url, repository.key_url))
    lines = [f"machine {url} login {access.username} password {access.password}\n" for url in places]
    return Secret(MANAGED + "".join(lines)) if access.username else None


def proxy_settings(repository: Repository, access: Access) -> Secret | None:
    places = dict.fromkeys((url.scheme, url.hostname) for url in map(urlsplit, (repository.url, repository.key_url)))
    lines = [f'Acquire::{scheme}::Proxy::{host} "{access.proxy}";\n' for scheme, host in places if host]
    return Secret(MANAGED + "".join(lines)) if access.proxy else None


def _other_parts(own: OwnFiles) -> list[str]:
    parts = glob.glob(f"{FOLDER}/sources.list.d/*.list") + glob.glob(f"{FOLDER}/sources.list.d/*.sources")
    return sorted(path for path in parts if path != own.source)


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
