"""The options that say where a repository is, checked in one way for modules and variables."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..basics.findings import Refusal
from .model import Repository

ARGUMENTS = {
    "repository": {"type": "str"},
    "key_url": {"type": "str", "no_log": False},
    "key_fingerprint": {"type": "str", "no_log": False},
}


@dataclass(frozen=True)
class Mirror:
    """The user's overrides; each is "" for NVIDIA's own."""

    base: str = ""
    key_url: str = ""
    fingerprint: str = ""

    @classmethod
    def from_options(cls, options: dict[str, object]) -> Mirror:
        return cls(
            url("repository", options.get("repository")).rstrip("/"),
            url("key_url", options.get("key_url")),
            fingerprint("key_fingerprint", options.get("key_fingerprint")),
        )

    def repository(self, name: str, base: str, path: str, key_path: str, key_fingerprint: str) -> Repository:
        base = self.base or base
        return Repository(
            name, f"{base}/{path}", self.key_url or f"{base}/{key_path}", self.fingerprint or key_fingerprint
        )


def url(name: str, value: object) -> str:
    text = str(value or "").strip()
    if "@" in text.partition("//")[2].partition("/")[0]:
        raise Refusal(
            "invalid_setting",
            f"{name} contains credentials, which would reach logs and world-readable files.",
            remedy="Take them out of the URL.",
        )
    if text and not (re.fullmatch(r"(https?://[^/]|file:///|oci://[^/])[!-~]*", text) and _splits(text)):
        raise Refusal("invalid_setting", f"{name} is {text!r}.", remedy="Write an http, https or file URL.")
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
