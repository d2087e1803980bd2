"""The key with which DKMS will sign a module, by the rules of its function prepare_signing."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..basics import commands
from ..host import certificates
from ..host.certificates import Certificate

FOLDER = "/etc/dkms"
DEFAULT = ("/var/lib/dkms/mok.key", "/var/lib/dkms/mok.pub")
UBUNTU = ("/var/lib/shim-signed/mok/MOK.priv", "/var/lib/shim-signed/mok/MOK.der")
# These files are shell, and their values may name the kernel.
READ_SETTINGS = """
kernelver=$2 mok_signing_key= mok_certificate= sign_file= sign_tool= try_sign_modules=
for file in "$1"/framework.conf "$1"/framework.conf.d/*.conf; do [ ! -e "$file" ] || . "$file" >/dev/null; done
printf '%s\\0' "$mok_signing_key" "$mok_certificate" "$sign_file" "$sign_tool" "$try_sign_modules"
"""
STOCK_SIGNERS = ("sign-file", "kmodsign")


@dataclass(frozen=True)
class Key:
    private: str
    public: str
    certificate: Certificate | None = None
    """None unless both files are there, since DKMS then makes a new pair; or if the file is no certificate."""
    is_pem: bool = False
    switched_off: bool = False
    own_program: str = ""
    """The site's own program for signing, which may use any key."""

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.public) and (self.private.startswith("pkcs11:") or os.path.isfile(self.private))


def find(distribution: str, kernel: str) -> Key:
    """DKMS need not be installed: it takes the files that it finds."""
    answer = commands.run(["bash", "-c", READ_SETTINGS, "bash", FOLDER, kernel]).stdout
    private, public, sign_file, sign_tool, signs, *_rest = answer.split("\0") + [""] * 5
    if not private and distribution == "ubuntu":
        private, public = UBUNTU
    private, public = private or DEFAULT[0], public or DEFAULT[1]
    data, certificate = Path(public).read_bytes() if Key(private, public).exists else b"", None
    with suppress(ValueError):
        certificate = certificates.certificate(data)
    own_program = sign_tool or ("" if os.path.basename(sign_file) in STOCK_SIGNERS else sign_file)
    return Key(private, public, certificate, b"-----BEGIN" in data, signs == "false", own_program)
