"""Stand-in for DCGM's engine, after hostengine/src/ in NVIDIA/DCGM: it holds the driver open, and listens."""

from __future__ import annotations

import os
import socket
from pathlib import Path

ADDRESS = ("127.0.0.1", 5555)


def main() -> None:
    for device in (Path("/dev/nvidiactl"), *Path("/dev").glob("nvidia[0-9]*")):
        os.open(device, os.O_PATH)  # O_PATH never reaches a driver, even on a machine with real GPUs.
    with socket.create_server(ADDRESS) as server:
        Path("/proc/self/comm").write_text("nv-hostengine")
        while True:
            server.accept()[0].close()


if __name__ == "__main__":
    main()
