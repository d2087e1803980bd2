"""Which keys a kernel accepts for modules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from ..host import secure_boot
from ..host.certificates import Certificate, Signature
from ..host.secure_boot import Keys


class Verdict(Enum):
    """The values end a sentence about the key."""

    ACCEPTED = "is accepted"
    UNCERTAIN = "may or may not be one that this kernel accepts"
    NOT_ENROLLED = "is not enrolled"
    PENDING = "waits for its enrolment to be confirmed at the console"
    REVOKED = "is revoked, in MokListX or dbx"
    ONLY_IN_DB = "is only in the firmware's db, which this kernel does not use for modules"
    MOK_UNUSED = "is enrolled, but the kernel loads enrolled keys only under Secure Boot"
    MISMATCH = "has the issuer and serial number of an enrolled key, but the signature does not match that one"


@dataclass(frozen=True)
class Trust:
    keys: Keys
    secure_boot: bool
    config: Mapping[str, str]
    built_in: Mapping[str, str]
    """The running kernel's, as `secure_boot.built_in` gives them."""

    def of_certificate(self, certificate: Certificate) -> Verdict:
        keys, patched = self.keys, secure_boot.is_patched(self.config)
        # Without this option the kernel ignores revoked certificates, and heeds only their hashes.
        heeds_list = self.config.get("SYSTEM_REVOCATION_LIST", "n" if self.config else "y") == "y"
        if keys.has_hash_of(certificate) or (heeds_list and certificate in keys.revoked):
            return Verdict.REVOKED
        if any(secure_boot.is_listed_as(certificate, key) for key in self.built_in):
            return Verdict.ACCEPTED
        if certificate in keys.db and patched and not keys.db_ignored:
            return Verdict.ACCEPTED
        if certificate in keys.mok:
            if not self.secure_boot:
                return Verdict.MOK_UNUSED
            for_any_key = self.config.get("INTEGRITY_CA_MACHINE_KEYRING") != "y"
            upstream = keys.mok_trusted and self.config.get("INTEGRITY_MACHINE_KEYRING") == "y" and for_any_key
            return Verdict.ACCEPTED if patched or upstream else Verdict.UNCERTAIN
        if certificate in keys.pending:
            return Verdict.PENDING
        return Verdict.ONLY_IN_DB if certificate in keys.db else Verdict.NOT_ENROLLED

    def of_signature(self, signature: Signature, others: Sequence[Certificate], in_tree: Signature | None) -> Verdict:
        """`others` may have made it too; `in_tree` is the signature of one of the kernel's own modules."""
        enrolled = [*self.keys.mok, *self.keys.db]
        for certificate in (*enrolled, *self.keys.pending, *self.keys.revoked, *others):
            if certificate.made(signature):
                return self.of_certificate(certificate)
        if any(each.is_named_by(signature) for each in enrolled):
            return Verdict.MISMATCH
        # Each build of a kernel has a key of its own, and all of them have one name.
        if in_tree and in_tree.signer == signature.signer:
            return Verdict.ACCEPTED if in_tree.has_the_key_of(signature) else Verdict.NOT_ENROLLED
        # The kernel shows no more of its keys than "organisation: common name".
        names = {part for subject in self.built_in.values() for part in (subject, subject.partition(": ")[2])}
        known = signature.key_id in self.built_in or signature.signer in names - {""}
        return Verdict.ACCEPTED if known else Verdict.NOT_ENROLLED
