"""Running programs and waiting for results, with errors that say what went wrong."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

LAB = Path(__file__).resolve().parent
CHECKOUT = LAB.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "baremetal-gpu-lab"
AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]


class LabError(Exception):
    """The lab itself could not do something."""


def run(
    *argv: str | Path, stdin: str | None = None, env: Mapping[str, str] | None = None, check: bool = True
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in argv]
    done = subprocess.run(
        words, input=stdin or "", capture_output=True, text=True, env={**os.environ, **(env or {})}, check=False
    )
    if check and done.returncode:
        raise LabError(f"{' '.join(words)} exited {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 240) -> T:
    began = time.monotonic()
    while not (answer := probe()):
        if time.monotonic() > began + seconds:
            raise LabError(f"Waited {seconds} s for {what}.")
        time.sleep(min(2, 0.5 + (time.monotonic() - began) / 20))  # Most probes start a program, on few cores.
    return answer


def say(message: str) -> None:
    print(f"lab: {message}", flush=True)
