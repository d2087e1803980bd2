"""A PCI device with an H100's ids. No device of QEMU's takes a vendor id, but its proxy device asks a socket.

The messages are those of QEMU's include/hw/remote/mpqemu-link.h.
"""

from __future__ import annotations

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ADDRESS = "0000:00:10.0"
HEADER = struct.Struct("<i4xQ")
SYNC_MEMORY, RETURN, READ_CONFIGURATION, SET_INTERRUPT = 0, 1, 3, 6
# Vendor, device, command, status, revision, interface and class; it has no memory regions.
CONFIGURATION = struct.pack("<HHHHBBH", 0x10DE, 0x2331, 0, 0, 0xA1, 0, 0x0302)


@contextmanager
def serving() -> Iterator[tuple[socket.socket, list[str]]]:
    """Give the socket that QEMU must inherit, and its options."""
    ours, theirs = socket.socketpair()
    with theirs:
        threading.Thread(target=_answer, args=[ours], daemon=True).start()
        yield theirs, ["-device", f"x-pci-proxy-dev,id=gpu,fd={theirs.fileno()},addr=0x10"]


def _answer(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as messages, suppress(ConnectionError):
        while header := messages.read(HEADER.size):
            command, size = HEADER.unpack(header)
            body, value = messages.read(size), 0
            if command == READ_CONFIGURATION:
                offset, _unused, length = struct.unpack("<IIi", body)
                value = int.from_bytes(CONFIGURATION[offset : offset + length], "little")
            if command not in (SYNC_MEMORY, SET_INTERRUPT):
                connection.sendall(HEADER.pack(RETURN, 8) + struct.pack("<Q", value))
