"""Stand-in for nvidia-persistenced: a daemon that holds the devices open."""

from __future__ import annotations

import os
import pwd
import signal
import sys
from pathlib import Path

from . import nvidia_smi
from .smi_report import PERSISTENT


def main() -> None:
    # The message is that of options.c in NVIDIA/nvidia-persistenced.
    if "--user" in sys.argv and (user := sys.argv[sys.argv.index("--user") + 1]) not in {
        each.pw_name for each in pwd.getpwall()
    }:
        sys.exit(f"ERROR: Failed to find user ID of user '{user}': Success")
    if nvidia_smi.initialise()[0]:
        sys.exit("nvidia-persistenced failed to initialize. Check syslog for more details.")
    persistent = "--no-persistence-mode" not in sys.argv
    if persistent:
        PERSISTENT.parent.mkdir(exist_ok=True)
        PERSISTENT.touch()
    if os.fork():
        return
    Path("/proc/self/comm").write_text("nvidia-persistenced")
    devices = "nvidia*" if persistent else "nvidiactl"
    for device in Path("/dev").glob(devices):
        os.open(device, os.O_PATH)  # O_PATH never reaches a driver, even on a machine with real GPUs.
    signal.pause()


if __name__ == "__main__":
    main()
