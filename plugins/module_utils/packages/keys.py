"""Checking a repository's signing key by fingerprint, on hosts that may have no gpg."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator

from ..basics.findings import Refusal
from .model import Repository

PUBLIC_KEY_TAG = 6
BLOCK = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----", re.DOTALL)


def trusted_key(repository: Repository, download: str) -> str:
    """Return the armoured block that holds the expected key and no other, or refuse."""
    blocks = {block.replace("\r\n", "\n"): fingerprints(block) for block in BLOCK.findall(download)}
    for block, found in blocks.items():
        if found == [repository.fingerprint]:
            return f"{block}\n"
    seen = ", ".join(each for found in blocks.values() for each in found) or "no armoured OpenPGP key"
    raise Refusal(
        "repository_untrusted", f"{repository.key_url} holds {seen}; expected {repository.fingerprint} alone."
    )


def fingerprints(armoured: str) -> list[str]:
    """Return the version 4 fingerprints (RFC 4880, section 12.2) of the primary keys."""
    lines = [line for line in armoured.split("\n") if re.fullmatch(r"[A-Za-z0-9+/]+=*\s*", line)]
    try:
        packets = list(_packets(base64.b64decode("".join(lines))))
    except (ValueError, IndexError):
        return []
    keys = [b"\x99" + len(body).to_bytes(4, "big")[2:] + body for tag, body in packets if tag == PUBLIC_KEY_TAG]
    return [hashlib.sha1(key, usedforsecurity=False).hexdigest().upper() for key in keys]


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        if not data[0] & 0x40:  # The old format gives the length's size in the tag byte.
            tag, start = data[0] >> 2 & 0x0F, 1 + (1 << (data[0] & 3))
            length = int.from_bytes(data[1:start], "big")
        elif data[1] < 192:
            tag, start, length = data[0] & 0x3F, 2, data[1]
        elif data[1] < 224:
            tag, start, length = data[0] & 0x3F, 3, ((data[1] - 192) << 8) + data[2] + 192
        elif data[1] == 255:
            tag, start, length = data[0] & 0x3F, 6, int.from_bytes(data[2:6], "big")
        else:
            raise ValueError("keys have no partial lengths")
        yield tag, data[start : start + length]
        data = data[start + length :]
