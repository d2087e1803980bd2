"""The firmware's variables: its boot options, and those of systemd's Boot Loader Interface."""

from __future__ import annotations

import fcntl
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import disk

FOLDER = "/sys/firmware/efi/efivars"
GLOBAL = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
LOADER = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
KEPT_ACROSS_BOOTS = struct.pack("<I", 7)
FILE_PATH_NODE = (4, 4)
GET_FLAGS, SET_FLAGS, IMMUTABLE = 0x80086601, 0x40086602, 0x10  # From linux/fs.h.


@dataclass(frozen=True)
class Option:
    title: str
    file: str
    """The program's path on its partition; empty for the network or a whole disk."""
    arguments: str
    active: bool


def read(name: str, vendor: str = GLOBAL) -> bytes:
    try:
        return disk.at(f"{FOLDER}/{name}-{vendor}").read_bytes()[4:]  # The attributes come first.
    except OSError:
        return b""


def loader_text(name: str) -> str:
    return _text(read(name, LOADER)).partition("\0")[0]


def set_loader_text(name: str, text: str) -> None:
    """Set a variable, or remove it for "". The firmware's flash is spared a write that changes nothing."""
    path = disk.at(f"{FOLDER}/{name}-{LOADER}")
    if loader_text(name) == text:
        return
    if path.exists():
        _make_mutable(path)
    if text:
        path.write_bytes(KEPT_ACROSS_BOOTS + f"{text}\0".encode("utf-16-le"))
    else:
        path.unlink()


def options(name: str) -> list[Option]:
    """Return the boot options that BootOrder, BootNext or BootCurrent lists."""
    data = read(name)
    numbers = struct.unpack_from(f"<{len(data) // 2}H", data)
    return [option for number in numbers if (option := parse_option(read(f"Boot{number:04X}")))]


def parse_option(data: bytes) -> Option | None:
    """Read an EFI_LOAD_OPTION."""
    if len(data) < 8:
        return None
    attributes, length = struct.unpack_from("<IH", data)
    end = next((at for at in range(6, len(data), 2) if data[at : at + 2] == b"\0\0"), len(data))
    nodes, file = data[end + 2 : end + 2 + length], ""
    while len(nodes) >= 4:
        size = max(4, int.from_bytes(nodes[2:4], "little"))
        if tuple(nodes[:2]) == FILE_PATH_NODE:
            file += "/" + _text(nodes[4:size]).rstrip("\0").replace("\\", "/").strip("/")
        nodes = nodes[size:]
    return Option(_text(data[6:end]), file, _text(data[end + 2 + length :]), bool(attributes & 1))


def _make_mutable(path: Path) -> None:
    """efivarfs makes variables immutable, and a small host has no chattr. If this fails, so does the write."""
    with suppress(OSError), path.open("rb") as file:
        [flags] = struct.unpack("I", fcntl.ioctl(file, GET_FLAGS, bytes(4)))
        fcntl.ioctl(file, SET_FLAGS, struct.pack("I", flags & ~IMMUTABLE))


def _text(data: bytes) -> str:
    return data.decode("utf-16-le", errors="replace")
