"""Stand-in for Node Feature Discovery: labels its node if PCI has an NVIDIA device."""

from __future__ import annotations

import os
import signal
from pathlib import Path

from .api import Api
from .controller import NFD_LABEL

if __name__ == "__main__":
    if any(vendor.read_text() == "0x10de\n" for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")):
        Api().patch(f"/api/v1/nodes/{os.environ['NODE_NAME']}", {"metadata": {"labels": {NFD_LABEL: "true"}}})
    signal.pause()
