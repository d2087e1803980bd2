"""The options that say where a repository is, checked in one way for modules and variables."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from ..basics.findings import Refusal, shown
from .model import Access, Repository

ARGUMENTS = {
    "repository": {"type": "str"},
    "key_url": {"type": "str", "no_log": False},
    "key_fingerprint": {"type": "str", "no_log": False},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "proxy": {"type": "str", "no_log": True},
}
SECRETS = ("password", "proxy")


@dataclass(frozen=True)
class Mirror:
    """The user's overrides; each is "" for NVIDIA's own."""

    base: str = ""
    key_url: str = ""
    fingerprint: str = ""
    access: Access = field(default_factory=Access)

    @classmethod
    def from_options(cls, options: dict[str, object]) -> Mirror:
        # Credentials are for a mirror, and must never be sent to NVIDIA.
        login = options if options.get("repository") or options.get("key_url") else {}
        return cls(
            url("repository", options.get("repository")).rstrip("/"),
            url("key_url", options.get("key_url")),
            fingerprint("key_fingerprint", options.get("key_fingerprint")),
            Access(
                word("username", login.get("username")),
                word("password", login.get("password")),
                proxy("proxy", options.get("proxy")),
            ),
        )

    def repository(self, default: Repository, base: str) -> Repository:
        """Move NVIDIA's repository, which lies below `base`, to the mirror."""
        url, key_url = (each.replace(base, self.base or base, 1) for each in (default.url, default.key_url))
        return Repository(url, self.key_url or key_url, self.fingerprint or default.fingerprint, default.signs_packages)


def url(name: str, value: object) -> str:
    """No refusal quotes the value: in a malformed URL, any part may be the password."""
    text = str(value or "").strip()
    if _has_login(text):
        raise Refusal(
            "invalid_setting",
            f"{name} contains credentials, which would reach logs and world-readable files.",
            remedy="Use the username and password variables instead. Write an @ that is part of the path as %40.",
        )
    if not text:
        return text
    if not re.match(r"https?://[^/]|file:///|oci://[^/]", text):
        fault = "does not start with https://, http:// or file:/// and a name"
    elif not re.fullmatch(r"[!-~]*", text):
        fault = "has a space, a line break or a character outside ASCII"
    elif not _parts(text):
        fault = "has a #, or a host or port that cannot be read"
    else:
        return text
    raise Refusal("invalid_setting", f"{name} {fault}.", remedy="Write an http, https or file URL.")


def word(name: str, value: object) -> str:
    text = str(value or "")
    if not re.fullmatch(r"[!#-~]*", text):  # The value is not quoted: it may be a secret.
        raise Refusal("invalid_setting", f"{name} has a space, a double quote or a character outside ASCII.")
    return text


def proxy(name: str, value: object) -> str:
    text = word(name, str(value or "").strip())
    parts = _parts(text) if re.match(r"https?://", text) else None
    if text and (not parts or "@" in parts.path + parts.query):
        remedy = "Write it as in http://user:password@proxy:3128. In the password, write / as %2F, ? as %3F, # as %23."
        raise Refusal("invalid_setting", f"{name} is not an http or https URL.", remedy=remedy)
    return text


def fingerprint(name: str, value: object) -> str:
    text = "".join(str(value or "").split()).upper().removeprefix("0X")
    if text and not re.fullmatch(r"[0-9A-F]{40}", text):
        raise Refusal("invalid_setting", f"{name} is {shown(value)}.", remedy="Write all 40 hexadecimal digits.")
    return text


def _has_login(text: str) -> bool:
    """A slash in the password ends the host's name early, so the whole of what precedes an @ is looked at."""
    if text.startswith("file:///") or "@" not in text:
        return False
    host, slash, path = text.rpartition("@")[0].split("://", 1)[-1].partition("/")
    if not slash or "@" in host:
        return True
    if text.startswith("oci://") and "@sha256:" in text:
        return False
    # A host with a port has a dot or brackets, where a user's name seldom has.
    return ":" in path or (":" in host and not re.fullmatch(r"(.*[.\]][^:]*|localhost):\d+", host))


def _parts(text: str) -> SplitResult | None:
    try:
        parts = urlsplit(text)
        return parts if parts.port != 0 and not parts.fragment else None
    except ValueError:
        return None
