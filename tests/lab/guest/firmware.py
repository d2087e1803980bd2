"""The firmware's and shim's variables, which follow the faults secure_boot and key_enrolled."""

from __future__ import annotations

import shutil
from pathlib import Path

from .keys import Key, signature_list
from .machine import Machine

STATE = Path("/run/lab/firmware")
DISTRIBUTION_NAME = "Canonical Ltd. Kernel Module Signing"
BUILT_IN_KEYS = (
    "1c9b3f02 I------     1 perm 1f030000     0     0 asymmetri "
    f"{DISTRIBUTION_NAME}: 88f752e560a1e0737e31163a466ad7b70a850c19: X509.rsa 0a850c19 []"
)


def dkms_key() -> Key:
    if "\nID=ubuntu\n" in Path("/etc/os-release").read_text():
        return Key(Path("/var/lib/shim-signed/mok/MOK.priv"), Path("/var/lib/shim-signed/mok/MOK.der")).provide()
    return Key(Path("/var/lib/dkms/mok.key"), Path("/var/lib/dkms/mok.pub")).provide()


def distribution_key() -> Key:
    return _own_key("distribution", DISTRIBUTION_NAME)


def show(machine: Machine) -> None:
    shutil.rmtree(STATE / "efi", ignore_errors=True)
    if not machine.has("secure_boot"):
        return
    # Shim adds its vendor's certificate to the enrolled ones.
    enrolled = [_own_key("shim", "Lab Secure Boot CA"), *([dkms_key()] if machine.has("key_enrolled") else [])]
    for path, content in {
        "efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": b"\6\0\0\0\1",
        "mok-variables/MokListRT": b"".join(signature_list(each.public.read_bytes()) for each in enrolled),
    }.items():
        (STATE / "efi" / path).parent.mkdir(parents=True, exist_ok=True)
        (STATE / "efi" / path).write_bytes(content)


def _own_key(name: str, subject: str) -> Key:
    return Key(Path(f"/var/lib/lab/{name}.key"), Path(f"/var/lib/lab/{name}.der")).provide(f"/CN={subject}")


if __name__ == "__main__":
    show(Machine.load())
