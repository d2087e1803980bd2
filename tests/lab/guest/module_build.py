"""What DKMS runs in place of NVIDIA's build: writes a signed ELF file that depmod and modinfo can read."""

from __future__ import annotations

import struct
import sys
from pathlib import Path

from . import firmware
from .machine import Machine

HEADER_BYTES = SECTION_BYTES = 64


def module(fields: dict[str, str]) -> bytes:
    modinfo = b"".join(f"{name}={value}\0".encode() for name, value in fields.items())
    names = b"\0.modinfo\0.shstrtab\0"
    table_offset = HEADER_BYTES + len(modinfo) + len(names)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHHHHH", 1, 62, 1, 0, 0, table_offset, 0, HEADER_BYTES, 0, 0, SECTION_BYTES, 3, 2
    )
    sections = [(0, 0, 0, 0), (1, 1, HEADER_BYTES, len(modinfo)), (10, 3, HEADER_BYTES + len(modinfo), len(names))]
    table = b"".join(struct.pack("<IIQQQQIIQQ", n, kind, 0, 0, at, size, 0, 0, 1, 0) for n, kind, at, size in sections)
    return header + modinfo + names + table


def main(version: str, flavour: str, kernel_release: str) -> None:
    if Machine.load().has_with("module_build_fails", version):
        print("warning: the compiler differs from the one used to build the kernel")
        print("cc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'", flush=True)
        sys.exit("make: *** [Makefile:115: modules] Error 2")
    licence = "Dual MIT/GPL" if flavour == "open" else "NVIDIA"
    fields = {"name": "nvidia", "version": version, "license": licence, "vermagic": f"{kernel_release} SMP"}
    # The stand-in headers have no sign-file, so DKMS leaves the module as it is. Elsewhere it is a prebuilt one.
    key = firmware.dkms_key() if Path.cwd().is_relative_to("/var/lib/dkms") else firmware.distribution_key()
    Path("nvidia.ko").write_bytes(key.sign(module(fields)))


if __name__ == "__main__":
    main(*sys.argv[1:4])
