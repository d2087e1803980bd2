"""Running NVIDIA's nvidia-bug-report.sh within limits."""

from __future__ import annotations

import gzip
import os
import subprocess
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

from ..basics import commands
from ..basics.findings import quote
from ..host.workload import PROBE_VARIABLE
from .excerpt import Excerpt
from .model import BUG_REPORT, Item, Limits

SCRIPT = "nvidia-bug-report.sh"
# Debian keeps it out of the PATH until an alternative is chosen, and a driver container has its own root.
ELSEWHERE = (f"/usr/lib/nvidia/current/{SCRIPT}", f"/run/nvidia/driver/usr/bin/{SCRIPT}")
SCRATCH = "/run"
"""In memory, so that a full disk does not matter, and the report never lies on a disk with its secrets."""
CUT_SHORT = (EOFError, zlib.error, gzip.BadGzipFile)
NOT_A_JOB = {PROBE_VARIABLE: "1"}
"""Or a program of ours that is stuck in the driver would hold back the reboot that frees it."""


def run(limits: Limits, safe_because: str) -> Item:
    """Outside safe mode the script opens every GPU, and NVIDIA warns that it can hang the machine."""
    script = commands.which(SCRIPT) or next(filter(os.path.exists, ELSEWHERE), None)
    if not script:
        return Item(BUG_REPORT, problem=f"The host has no {SCRIPT}.")
    excerpt = Excerpt(4 * limits.longest_log)
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-report.", dir=SCRATCH) as scratch:
        problem = _supervise([script, *(["--safe-mode"] if safe_because else [])], Path(scratch), limits)
        for name, opener in ((f"{BUG_REPORT}.gz", gzip.open), (BUG_REPORT, open)):  # It compresses if it finds gzip.
            with suppress(FileNotFoundError, *CUT_SHORT), opener(f"{scratch}/{name}", "rb") as stream:
                excerpt.feed(iter(stream.read1, b""))
    text = excerpt.text()
    notes = [
        problem or ("" if text else "It wrote nothing."),
        "Its middle is left out, for its size." if excerpt.is_cut else "",
        f"It ran in safe mode, without its queries of the GPUs, because {safe_because}." if safe_because else "",
    ]
    return Item(BUG_REPORT, text, " ".join(filter(None, notes)))


def _supervise(argv: list[str], scratch: Path, limits: Limits) -> str:
    deadline, room = time.monotonic() + limits.seconds, min(limits.size, _free(scratch) // 2)
    # It writes the report and its temporary files to the working directory.
    environment = {"HOME": str(scratch), "TMPDIR": str(scratch), **NOT_A_JOB}
    with commands.capture() as output:
        process = commands.start(["env", "-C", str(scratch), *argv], output, output, environment)
        while process.poll() is None and time.monotonic() < deadline and _used(scratch) <= room:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        status = commands.finish(process, 0)
        said = os.pread(output.fileno(), 300, max(0, os.fstat(output.fileno()).st_size - 300))
    if status is None:
        cause = f"after {limits.seconds:.0f} s" if time.monotonic() >= deadline else "at the size limit"
        return f"It was stopped {cause}, and what it had written is kept."
    return f"It exits {status}: {quote(said.decode(errors='replace'))}." if status else ""


def _free(folder: Path) -> int:
    stats = os.statvfs(folder)
    return stats.f_bavail * stats.f_frsize


def _used(folder: Path) -> int:
    total = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            total += path.lstat().st_size
    return total
