"""Stand-in for nvidia-persistenced: a daemon that holds the devices open."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from . import nvidia_smi


def main() -> None:
    if nvidia_smi.initialise()[0]:
        sys.exit("nvidia-persistenced failed to initialize. Check syslog for more details.")
    if os.fork():
        return
    Path("/proc/self/comm").write_text("nvidia-persistenced")
    devices = "nvidiactl" if "--no-persistence-mode" in sys.argv else "nvidia*"
    for device in Path("/dev").glob(devices):
        os.open(device, os.O_PATH)  # O_PATH never reaches a driver, even on a machine with real GPUs.
    signal.pause()


if __name__ == "__main__":
    main()
