"""Whether the kernel demands signed modules, and the keys that the firmware and shim hand to it."""

from __future__ import annotations

import itertools
import re
import struct
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ..basics.files import read_value
from . import certificates, kernel_options
from .certificates import Certificate
from .loaders import efi

EFI = Path("/sys/firmware/efi")
SIG_ENFORCE, LOCKDOWN = "/sys/module/module/parameters/sig_enforce", "/sys/kernel/security/lockdown"
COMMAND_LINE, KEYS = "/proc/cmdline", "/proc/keys"
IMAGE_SECURITY = "d719b2cb-3d3a-4596-a3bc-dad00e67656f"
SHIM = "605dab50-e046-4300-abb6-3dd810dd8b23"
X509, X509_SHA256 = "a5c059a1-94e4-4aa7-87b5-ab155c2bf072", "3bd2a492-96c0-4079-b420-fcf98ef103ed"
LIST_HEADER, OWNER = 28, 16
# Debian, Ubuntu and Red Hat patch their kernels to lock down under Secure Boot, and to accept the firmware's keys
# for modules. Only the first patch shows in the configuration.
DISTRIBUTION_PATCH = ("LOCK_DOWN_IN_EFI_SECURE_BOOT", "LOCK_DOWN_IN_SECURE_BOOT")
ALWAYS = ("MODULE_SIG_FORCE", "LOCK_DOWN_KERNEL_FORCE_INTEGRITY", "LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY")


@dataclass(frozen=True)
class Keys:
    mok: list[Certificate]
    db: list[Certificate]
    pending: list[Certificate]
    """Imported with mokutil, and not yet confirmed at the console."""
    revoked: list[Certificate]
    revoked_hashes: list[bytes]
    has_shim: bool
    db_ignored: bool
    mok_trusted: bool
    """Whether shim tells an unpatched kernel to accept enrolled keys for modules."""

    def has_hash_of(self, certificate: Certificate) -> bool:
        """The kernel compares whole entries, so one that ends with a time of revocation never matches."""
        return sha256(certificate.body).digest() in self.revoked_hashes


def is_on() -> bool:
    """With shim's validation disabled, the kernel takes Secure Boot to be off."""
    return efi.read("SecureBoot") == b"\1" and efi.read("MokSBStateRT", SHIM) != b"\1"


def is_enforced() -> bool:
    """Tell whether the running kernel demands signed modules."""
    enforce, lockdown = read_value(SIG_ENFORCE), read_value(LOCKDOWN)
    if enforce == "Y" or re.search(r"\[(integrity|confidentiality)", lockdown):
        return True
    return not (enforce and lockdown) and is_on()


def enforcement(kernel: str, running: str, command_line: str) -> str:
    """Say why this kernel will demand signed modules, or return "". An unknown command line is empty."""
    config = kernel_options.config(kernel) or kernel_options.config(running)
    if config.get("MODULE_SIG") == "n":
        return ""
    locks_down = not config or "y" in map(config.get, (*DISTRIBUTION_PATCH, "IMA_ARCH_POLICY"))
    if is_on() and (is_enforced() or (kernel != running and locks_down)):
        return "Secure Boot is on"
    if parameter := _demand(command_line):
        return f"The kernel's command line has {parameter}"
    if option := next((name for name in ALWAYS if config.get(name) == "y"), None):
        return f"Kernel {kernel} is built with CONFIG_{option}"
    ends_with_this_boot = command_line and _demand(read_value(COMMAND_LINE))
    return "The running kernel demands signed modules" if is_enforced() and not ends_with_this_boot else ""


def is_patched(config: Mapping[str, str]) -> bool:
    """A kernel whose configuration is unknown is taken to be the distribution's."""
    return not config or any(name in config for name in DISTRIBUTION_PATCH)


def keys() -> Keys:
    mok, forbidden = _shim_list("MokListRT"), efi.read("dbx", IMAGE_SECURITY) + _shim_list("MokListXRT")
    return Keys(
        _certificates(mok),
        _certificates(efi.read("db", IMAGE_SECURITY)),
        _certificates(efi.read("MokNew", SHIM)),
        _certificates(forbidden),
        [entry for kind, entry in _entries(forbidden) if kind == X509_SHA256],
        has_shim=bool(mok),
        db_ignored=bool(efi.read("MokIgnoreDB", SHIM)),
        mok_trusted=(EFI / "mok-variables/MokListTrustedRT").exists(),
    )


def built_in(firmware: Keys) -> dict[str, str]:
    """Return the subjects of the running kernel's own keys, by subject key identifier or else serial number."""
    found = re.findall(r" asymmetri (.*): ([0-9a-f]+): X509\.", read_value(KEYS))
    handed_over = [*firmware.mok, *firmware.db, *firmware.revoked]
    return {key: subject for subject, key in found if not any(is_listed_as(each, key) for each in handed_over)}


def is_listed_as(certificate: Certificate, key: str) -> bool:
    return key == certificate.key_id if certificate.key_id else int(key, 16) == certificate.serial


def _demand(command_line: str) -> str:
    if any(re.match(r"$|[1yYtT]|[oO][nN]", each) for each in kernel_options.values(command_line, "module.sig_enforce")):
        return "module.sig_enforce"
    levels = {"integrity", "confidentiality"} & set(kernel_options.values(command_line, "lockdown"))
    return f"lockdown={min(levels)}" if levels else ""


def _shim_list(name: str) -> bytes:
    """Shim 15 also leaves its lists in memory. As variables, long ones are split, or cut short."""
    parts = (efi.read(f"{name}{number or ''}", SHIM) for number in itertools.count())
    return _read(EFI / "mok-variables" / name) or b"".join(itertools.takewhile(bool, parts))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _entries(lists: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the kind and the data of each entry in a series of EFI_SIGNATURE_LIST."""
    while len(lists) >= LIST_HEADER:
        kind, size, header, each = struct.unpack_from("<16sIII", lists)
        if not LIST_HEADER <= size <= len(lists) or each <= OWNER:
            return
        for at in range(LIST_HEADER + header, size, each):
            yield str(uuid.UUID(bytes_le=kind)), lists[at + OWNER : at + each]
        lists = lists[size:]


def _certificates(lists: bytes) -> list[Certificate]:
    found = []
    for kind, entry in _entries(lists):
        with suppress(ValueError):  # The kernel skips it too.
            found += [certificates.certificate(entry)] if kind == X509 else []
    return found
