"""Stand-in for Fabric Manager: brings the fabric up if it matches the driver and has what it needs."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from . import kernel
from .machine import Machine
from .smi_report import FABRIC_UP


def main(version: str) -> None:
    switches, driver = Machine.load().switches, kernel.loaded_version()
    if version != driver:
        sys.exit(
            f"fabric manager NVIDIA GPU driver interface version {version} don't match with driver version {driver}."
        )
    if not switches or (switches == "connectx" and not Path("/usr/share/nvlsm").exists()):
        sys.exit("failed with error:WARNING Nothing to do [NV_WARN_NOTHING_TO_DO]")
    if switches == "connectx" and not Path("/sys/module/ib_umad").exists():
        sys.exit('Kernel module "ib_umad" has not been loaded, fabric manager cannot be started')
    FABRIC_UP.touch()
    Path("/proc/self/comm").write_text("nv-fabricmanager")
    if not os.fork():
        signal.pause()


if __name__ == "__main__":
    main(Path("/usr/share/nvidia/fabric-interface").read_text())
