"""Reading and writing apt's and dpkg's text formats."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from ..basics.files import MANAGED, Secret
from .model import Access, Build, Installed, Repository, Transaction

STATUS_FORMAT = "${Package} ${Architecture} ${Version} ${db:Status-Abbrev}\n"


def stanzas(text: str) -> Iterator[dict[str, str]]:
    for block in re.split(r"\n\s*\n", re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE)):
        fields = re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", block, re.MULTILINE)
        if fields:
            yield {name.lower(): " ".join(value.split()) for name, value in fields}


def builds(index: str, architecture: str) -> list[Build]:
    return [
        Build(each["package"], each["version"], each.get("depends", ""), each.get("section", ""))
        for each in stanzas(index)
        if each.get("architecture") in ("all", architecture) and {"package", "version"} <= each.keys()
    ]


def nvidia_stanzas(index: str) -> str:
    """Cut a distribution's index, which has tens of thousands of packages, down to NVIDIA's."""
    return "\n".join(re.findall(r"^Package: \S*(?:nvidia|cuda|nvlsm).*\n(?:.+\n?)*", index, re.MULTILINE))


def installed(listing: str, architecture: str) -> dict[str, Installed]:
    rows = [line.split() for line in listing.splitlines()]
    return {
        name: Installed(version, complete=status[1:] in ("i", "t", "W"), held=status[0] == "h")
        for name, built_for, version, status in (row for row in rows if len(row) == 4)
        if built_for in ("all", architecture) and status[1] not in "nc"
    }


def transaction(simulation: str) -> Transaction:
    return Transaction(
        dict(re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", simulation, re.MULTILINE)),
        re.findall(r"^(?:Remv|Purg) (\S+)", simulation, re.MULTILINE),
    )


def errors(output: str) -> str:
    """Keep the lines of apt's and dpkg's output that say what went wrong."""
    failures = r"^(?:E: |Err|dpkg: (?:error|dependency)|W: (?:Failed|GPG|OpenPGP)).*(?:\n .*)*"
    telling = rf"{failures}|^ .*(?:Depends|Conflicts|Breaks): .*"
    return "\n".join(re.findall(telling, output, re.MULTILINE)) or output[-500:]


def about(output: str, url: str) -> str:
    """Keep the messages of `apt-get update` that name a repository, or all of them if none does."""
    messages = re.findall(r"^\S.*(?:\n .*)*", output, re.MULTILINE)
    return "\n".join(each for each in messages if bare_url(url) in each) or output


def preferences(pins: Mapping[str, str]) -> str:
    # Above 1000 a pin also wins over a newer version that is already installed.
    by_version = {version: sorted(name for name in pins if pins[name] == version) for version in sorted(pins.values())}
    return MANAGED + "\n".join(
        f"Package: {' '.join(names)}\nPin: version {version}\nPin-Priority: 1001\n"
        for version, names in by_version.items()
    )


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


def bare_url(url: str) -> str:
    return url.partition(":")[2].strip("/")
