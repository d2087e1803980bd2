"""Package transactions need no connection to finish, and leave their output in a log on the host."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..basics import commands

LOG = "/var/log/baremetal-gpu.log"


def run(argv: Sequence[str], env: Mapping[str, str]) -> commands.Result:
    _log(f"\n{time.ctime()}: {' '.join(argv)}\n".encode())
    # Not straight into the log: on a full disk, the words that say so would be lost.
    with commands.capture() as stream:
        process, output, status = commands.start(argv, stream, stream, env), b"", None
        while status is None:  # No deadline: a killed transaction is worse than a slow one.
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.5)
            while piece := os.pread(stream.fileno(), 1 << 20, len(output)):
                output += piece
                _log(piece)
    return commands.Result(status, output.decode(errors="replace"), "")


def _log(text: bytes) -> None:
    with suppress(OSError), open(LOG, "ab") as log:
        log.write(text)
