"""Package transactions write to a log on the host, so that they need no connection to finish."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from ..basics import commands

LOG = "/var/log/baremetal-gpu.log"


def run(argv: Sequence[str], env: Mapping[str, str]) -> commands.Result:
    with open(LOG, "ab+", buffering=0) as log:
        log.write(f"\n{time.ctime()}: {' '.join(argv)}\n".encode())
        start = log.tell()
        # No deadline: a killed transaction is worse than a slow one.
        status = commands.start(argv, log, log, env).wait()
        log.seek(start)
        return commands.Result(status, log.read().decode(errors="replace"), "")
