"""Calling nvidia-smi without ever waiting on a stuck driver twice."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from ..basics import commands
from ..basics.commands import Result
from ..basics.files import read_value
from ..host import workload

DEFAULT_TIMEOUT = 60
ARGUMENTS = {
    # The plain command is what the GPU Operator's validator runs; the queries can exit 0 where it fails.
    "plain": [],
    "query": ["-q", "-x"],
    # Older drivers reject this one.
    "checksums": ["--query-gpu=pci.bus_id,inforom.checksum_validation", "--format=csv,noheader"],
}


@dataclass(frozen=True)
class Calls:
    """The answers of one run. A call is None if it was not made, or hung."""

    plain: Result | None = None
    query: Result | None = None
    checksums: Result | None = None
    hang: str = ""


def call(timeout: float) -> Calls:
    executable = commands.which("nvidia-smi")
    if not executable:
        return Calls()
    if stuck := _unkillable():
        return Calls(hang=f"An earlier nvidia-smi (pid {stuck}) was killed and is still stuck in the kernel.")
    results: dict[str, Result] = {}
    for name, arguments in ARGUMENTS.items():
        result = commands.run([executable, *arguments], timeout)
        if result.status is None:
            return Calls(**results, hang=f"`{' '.join(['nvidia-smi', *arguments])}` gave no answer in {timeout:g} s.")
        results[name] = result
    return Calls(**results, hang="")


def _unkillable() -> str | None:
    return next(
        (folder.name for folder, name in workload.processes() if name == "nvidia-smi" and _is_stuck(folder)), None
    )


def _is_stuck(process: Path) -> bool:
    status = read_value(process / "status")
    pending = [int(mask, 16) for mask in re.findall(r"^(?:Sig|Shd)Pnd:\s*(\w+)", status, re.MULTILINE)]
    return "\nState:\tD" in status and any(mask >> (signal.SIGKILL - 1) & 1 for mask in pending)
