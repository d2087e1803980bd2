"""Real keys and signatures, made with openssl, and the formats in which modules and the firmware hold them."""

from __future__ import annotations

import struct
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

X509 = "a5c059a1-94e4-4aa7-87b5-ab155c2bf072"
DKMS_NAME = "/CN=DKMS module signing key"


@dataclass(frozen=True)
class Key:
    private: Path
    public: Path

    def provide(self, subject: str = DKMS_NAME, *options: str, kind: str = "rsa:2048") -> Key:
        """Make the pair unless both files are there, as prepare_mok in DKMS 3.2 does."""
        if not (self.private.exists() and self.public.exists()):
            self.private.parent.mkdir(parents=True, exist_ok=True)
            request = ["req", "-new", "-x509", "-nodes", "-days", "36500", "-subj", subject, "-newkey", kind]
            openssl(*request, *options, "-keyout", self.private, "-outform", "DER", "-out", self.public)
        return self

    def sign(self, module: bytes, *options: str, digest: str = "sha256") -> bytes:
        """Append a signature as the kernel's scripts/sign-file.c does."""
        how = ["-binary", "-noattr", "-nocerts", "-nosmimecap", "-md", digest, "-outform", "DER", *options]
        message = openssl("cms", "-sign", *how, "-signer", self.public, "-inkey", self.private, stdin=module)
        return module + message + struct.pack(">2xB5xI", 2, len(message)) + b"~Module signature appended~\n"


def signature_list(entry: bytes, kind: str = X509) -> bytes:
    """Return an EFI_SIGNATURE_LIST of one entry, as in section 32.4.1 of the UEFI specification."""
    return uuid.UUID(kind).bytes_le + struct.pack("<III", 44 + len(entry), 0, 16 + len(entry)) + bytes(16) + entry


def openssl(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout
