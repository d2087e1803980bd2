"""Calling nvidia-smi without ever waiting on a stuck driver twice."""

from __future__ import annotations

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..basics import commands
from ..basics.commands import Result
from ..basics.files import read_value
from ..host import workload

DEFAULT_TIMEOUT = 60
# The plain command is what the GPU Operator's validator runs; the queries can exit 0 where it fails.
PLAIN: dict[str, list[str]] = {"plain": []}
QUERIES = {
    "query": ["-q", "-x"],
    # Older drivers reject this one.
    "checksums": ["--query-gpu=pci.bus_id,inforom.checksum_validation", "--format=csv,noheader"],
}
LINK_QUERIES = {"links": ["nvlink", "-s"], "link_errors": ["nvlink", "-e"]}


@dataclass(frozen=True)
class Calls:
    """The answers of one run. A call is None if it was not made, or hung."""

    plain: Result | None = None
    query: Result | None = None
    checksums: Result | None = None
    hang: str = ""
    links: Result | None = None
    link_errors: Result | None = None
    link_hang: str = ""
    """Kept apart, since a slow answer about the links is no reason to drain a host."""


def call(timeout: float, nvlink: bool = False) -> Calls:
    executable = commands.which("nvidia-smi")
    if not executable:
        return Calls()
    if stuck := unkillable():
        return Calls(hang=f"An earlier nvidia-smi (pid {stuck}) was killed and is still stuck in the kernel.")
    results, hang = _in_turn(executable, PLAIN, timeout)
    if hang:
        return Calls(hang=hang)
    beside = LINK_QUERIES if nvlink and results["plain"].ok else {}
    with ThreadPoolExecutor(len(LINK_QUERIES)) as pool:
        of_links = [pool.submit(_in_turn, executable, {name: each}, timeout) for name, each in beside.items()]
        answers, hang = _in_turn(executable, QUERIES, timeout)
    link_hang = ""
    for answer, problem in (each.result() for each in of_links):
        results, link_hang = results | answer, link_hang or problem
    return Calls(**results, **answers, hang=hang, link_hang="" if hang else link_hang)


def _in_turn(executable: str, calls: dict[str, list[str]], timeout: float) -> tuple[dict[str, Result], str]:
    """Return the answers up to the first hang, and that hang in words."""
    results: dict[str, Result] = {}
    for name, arguments in calls.items():
        result = commands.run([executable, *arguments], timeout)
        if result.status is None:
            return results, f"`{' '.join(['nvidia-smi', *arguments])}` gave no answer in {timeout:g} s."
        results[name] = result
    return results, ""


def unkillable() -> str | None:
    return next(
        (folder.name for folder, name in workload.processes() if name == "nvidia-smi" and _is_stuck(folder)), None
    )


def _is_stuck(process: Path) -> bool:
    status = read_value(process / "status")
    pending = [int(mask, 16) for mask in re.findall(r"^(?:Sig|Shd)Pnd:\s*(\w+)", status, re.MULTILINE)]
    return "\nState:\tD" in status and any(mask >> (signal.SIGKILL - 1) & 1 for mask in pending)
