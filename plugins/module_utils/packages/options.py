"""The options that say where a repository is, checked in one way for modules and variables."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..basics.findings import Refusal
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
    text = str(value or "").strip()
    if "@" in text.partition("//")[2].partition("/")[0]:
        raise Refusal(
            "invalid_setting",
            f"{name} contains credentials, which would reach logs and world-readable files.",
            remedy="Use the username and password variables instead.",
        )
    if text and not (re.fullmatch(r"(https?://[^/]|file:///|oci://[^/])[!-~]*", text) and _splits(text)):
        raise Refusal("invalid_setting", f"{name} is {text!r}.", remedy="Write an http, https or file URL.")
    return text


def word(name: str, value: object) -> str:
    text = str(value or "")
    if not re.fullmatch(r"[!#-~]*", text):  # The value is not quoted: it may be a secret.
        raise Refusal("invalid_setting", f"{name} has a space, a double quote or a character outside ASCII.")
    return text


def proxy(name: str, value: object) -> str:
    text = word(name, str(value or "").strip())
    if text and not (re.match(r"https?://", text) and _splits(text)):
        raise Refusal("invalid_setting", f"{name} is not an http or https URL.")
    return text


def fingerprint(name: str, value: object) -> str:
    text = "".join(str(value or "").split()).upper().removeprefix("0X")
    if text and not re.fullmatch(r"[0-9A-F]{40}", text):
        raise Refusal("invalid_setting", f"{name} is {text!r}.", remedy="Write all 40 hexadecimal digits.")
    return text


def _splits(text: str) -> bool:
    try:
        return not urlsplit(text).fragment
    except ValueError:
        return False
