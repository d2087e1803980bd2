"""X.509 certificates and the signatures of kernel modules, as far as the kernel reads them. Raises ValueError."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import dataclass

SIGNATURE_MARK = b"~Module signature appended~\n"
SIGNATURE_INFO = 12  # The size of struct module_signature, which ends with the length of the signature.
SEQUENCE, VERSION, EXTENSIONS = 0x30, 0xA0, 0xA3
COMMON_NAME, ORGANISATION, SUBJECT_KEY_ID, RSA = "550403", "55040a", "551d0e", "2a864886f70d010101"
DIGESTS = {
    "2b0e03021a": "sha1",
    **{
        f"6086480165030402{number:02x}": name
        for number, name in {1: "sha256", 2: "sha384", 3: "sha512", 4: "sha224", 8: "sha3_256", 10: "sha3_512"}.items()
    },
}


@dataclass(frozen=True)
class Signature:
    """A module's signature. It names its key by issuer and serial number, or else by subject key identifier."""

    issuer: bytes
    serial: int | None
    key_id: str
    digest: bytes
    """Of the module; empty for an unknown algorithm."""
    value: bytes

    @property
    def signer(self) -> str:
        return _name(self.issuer) if self.issuer else f"key {self.key_id}"

    def has_the_key_of(self, other: Signature) -> bool:
        return (self.issuer, self.serial, self.key_id) == (other.issuer, other.serial, other.key_id)


@dataclass(frozen=True)
class Certificate:
    body: bytes
    """The part that is signed, whose hash a revocation list may hold."""
    issuer: bytes
    serial: int
    key_id: str
    name: str
    rsa: tuple[int, ...]
    """The modulus and the exponent; empty for another kind of key."""

    def is_named_by(self, signature: Signature) -> bool:
        if signature.key_id:
            return signature.key_id == self.key_id
        return (signature.issuer, signature.serial) == (self.issuer, self.serial)

    def made(self, signature: Signature) -> bool:
        """Two keys can share an issuer and a serial number, and a module can change after it was signed."""
        if not self.is_named_by(signature):
            return False
        if not self.rsa or not signature.digest:
            return True
        modulus, exponent = self.rsa
        block = pow(int.from_bytes(signature.value, "big"), exponent, modulus)
        return block % (1 << 8 * len(signature.digest)) == int.from_bytes(signature.digest, "big")


def certificate(data: bytes) -> Certificate:
    """Read a certificate in DER or PEM."""
    if pem := re.search(rb"-----BEGIN CERTIFICATE-----([^-]+)", data):
        data = base64.b64decode(pem[1])
    body, *_signature = _first(data).parts()
    fields = [each for each in body.parts() if each.tag != VERSION]
    serial, _algorithm, issuer, _validity, subject, public_key, *optional = fields
    key_id = ""
    for extension in (each for field in optional if field.tag == EXTENSIONS for each in _first(field.content).parts()):
        kind, *_critical, value = extension.parts()
        if kind.content.hex() == SUBJECT_KEY_ID:
            key_id = _first(value.content).content.hex()
    algorithm, bits = public_key.parts()
    numbers = _first(bits.content[1:]).parts() if _first(algorithm.content).content.hex() == RSA else []
    rsa = tuple(each.number for each in numbers)
    if rsa and (len(rsa) != 2 or not rsa[0]):
        raise ValueError("not an RSA key")
    return Certificate(body.whole, issuer.whole, serial.number, key_id, _name(subject.whole), rsa)


def signature(module: bytes) -> Signature | None:
    """Read the PKCS#7 message that the kernel's sign-file appends to a module."""
    if not module.endswith(SIGNATURE_MARK):
        return None
    end = len(module) - len(SIGNATURE_MARK) - SIGNATURE_INFO
    start = end - int.from_bytes(module[end + SIGNATURE_INFO - 4 : end + SIGNATURE_INFO], "big")
    if start < 0:
        raise ValueError("the signature is longer than the module")
    _kind, signed_data = _first(module[start:end]).parts()
    *_others, signers = _first(signed_data.content).parts()
    _version, key, algorithm, *_others, value = _first(signers.content).parts()
    digest_name = DIGESTS.get(_first(algorithm.content).content.hex())
    digest = hashlib.new(digest_name, memoryview(module)[:start]).digest() if digest_name else b""
    if key.tag != SEQUENCE:
        return Signature(b"", None, key.content.hex(), digest, value.content)
    issuer, serial = key.parts()
    _name(issuer.whole)  # A broken name is found here, and not when it is shown.
    return Signature(issuer.whole, serial.number, "", digest, value.content)


@dataclass(frozen=True)
class _Element:
    tag: int
    content: bytes
    whole: bytes

    @property
    def number(self) -> int:
        return int.from_bytes(self.content, "big")

    def parts(self) -> list[_Element]:
        found, rest = [], self.content
        while rest:
            found.append(_first(rest))
            rest = rest[len(found[-1].whole) :]
        return found


def _first(data: bytes) -> _Element:
    tag, length = data[:2]
    start = 2
    if length & 0x80:
        start += length & 0x7F
        length = int.from_bytes(data[2:start], "big")
    if start + length > len(data):
        raise ValueError("the data is cut short")
    return _Element(tag, data[start : start + length], data[: start + length])


def _name(distinguished: bytes) -> str:
    pairs = (each.parts() for group in _first(distinguished).parts() for each in group.parts())
    values = {kind.content.hex(): value.content.decode(errors="replace") for kind, value in pairs}
    return values.get(COMMON_NAME) or values.get(ORGANISATION, "")
