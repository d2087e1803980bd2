"""Asking the running containerd for its CRI configuration.

Hosts need neither crictl nor a gRPC library: one unary call takes only a few HTTP/2 frames.
"""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from typing import BinaryIO

from ..basics import versions
from . import handlers
from .handlers import HANDLER, Runtimes

__all__ = ["HANDLER", "release", "running"]

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
WINDOW = (1 << 24).to_bytes(4, "big")
EMPTY_REQUEST = bytes(5)
VERBOSE_STATUS_REQUEST = b"\0\0\0\0\2" + b"\x08\x01"


def running(address: str) -> Runtimes | None:
    """Return what the daemon at this socket uses now, or None if its CRI service does not answer."""
    try:
        info = [
            dict(_fields(entry))
            for number, entry in _fields(_call(address, "Status", VERBOSE_STATUS_REQUEST))
            if number == 2
        ]
        config = next(json.loads(entry[2]) for entry in info if entry[1] == b"config")
    except (OSError, ValueError, LookupError, StopIteration):
        return None
    runtimes = config.get("containerd", {})
    major = 1 if "noPivot" in runtimes else 2  # 2.0 dropped that setting.
    tables = {name: handlers.settings(table, major) for name, table in runtimes.get("runtimes", {}).items()}
    return Runtimes.of(runtimes.get("defaultRuntimeName", ""), config.get("enableCDI", False), tables)


def release(address: str) -> str:
    """Return the running daemon's release, or "". Its program may be hidden in a snap, or in another program."""
    try:
        version = dict(_fields(_call(address, "Version", EMPTY_REQUEST)))[3].decode()
    except (OSError, ValueError, LookupError):
        return ""
    return versions.release_in(f" {version}") or ""


def _call(address: str, method: str, request: bytes) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/runtime.v1.RuntimeService/{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    literals = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in headers.items())
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.settimeout(10)
        connection.connect(address)
        connection.sendall(
            PREFACE
            + _frame(SETTINGS, 0, 0, b"\0\4" + WINDOW)
            + _frame(WINDOW_UPDATE, 0, 0, WINDOW)
            + _frame(HEADERS, END_HEADERS, 1, literals.encode())
            + _frame(DATA, END_STREAM, 1, request)
        )
        body = b""
        for kind, flags, payload in _frames(stream):
            if kind == SETTINGS and not flags & ACK:
                connection.sendall(_frame(SETTINGS, ACK, 0, b""))
            body += payload if kind == DATA else b""
            if kind in (RESET, GO_AWAY) or (kind in (DATA, HEADERS) and flags & END_STREAM):
                break
        return body[5:]


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def _frames(stream: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
    while len(header := stream.read(9)) == 9:
        yield header[3], header[4], stream.read(int.from_bytes(header[:3], "big"))


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield a protobuf message's length-delimited fields."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        value, position = _varint(message, position)
        if key & 7 == 2:
            yield key >> 3, message[position : position + value]
            position += value


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position
