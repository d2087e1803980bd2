"""Starting the probe's child processes, and waiting for them no longer than a deadline."""

from __future__ import annotations

import hashlib
import inspect
import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from typing import IO, Any, cast

from ..basics import commands
from . import cuda, gpu, kernels, steps

# Read on import: a detached process outlives the archive that Ansible runs the module from.
SOURCES = {each.__name__.rpartition(".")[2]: inspect.getsource(each) for each in (cuda, kernels, gpu, steps)}
DIGEST = hashlib.sha256(json.dumps(SOURCES).encode()).hexdigest()[:12]
# A new interpreter inherits no lock, no connection and nothing of CUDA's.
LOADER = """
import json, sys, types
package = sys.modules["probe"] = types.ModuleType("probe")
for name, source in json.loads(sys.stdin.readline()).items():
    module = sys.modules["probe." + name] = types.ModuleType("probe." + name)
    module.__package__ = "probe"
    setattr(package, name, module)
    exec(compile(source, name, "exec"), vars(module))
package.steps.serve()
"""
OWN_LIMIT_MARGIN = 60
TIME_TO_EXIT = 10


class Child:
    def __init__(self) -> None:
        self._errors = commands.capture()
        argv = [sys.executable, "-I", "-S", "-c", LOADER]
        self._process = commands.start(argv, subprocess.PIPE, self._errors, stdin=subprocess.PIPE)
        self._input, self._output = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._limit = self._deadline = 0.0
        self._hung = False
        self._send(SOURCES)

    def ask(self, step: str, arguments: list[Any], limit: float) -> None:
        self._limit, self._deadline = limit, time.monotonic() + limit
        self._send([step, arguments, int(limit) + OWN_LIMIT_MARGIN])

    def answer(self) -> dict[str, Any]:
        line, waiting = b"", select.poll()
        waiting.register(self._output, select.POLLIN)
        while not line.endswith(b"\n"):
            if not waiting.poll(max(0, self._deadline - time.monotonic()) * 1000):
                self._hung = True
                return {"failure": "hang", "text": f"gave no answer in {self._limit:g} s"}
            piece = os.read(self._output.fileno(), 1 << 16)
            if not piece:
                return self._death()
            line += piece
        return cast("dict[str, Any]", json.loads(line))

    def close(self) -> None:
        """Wait until it has let go of the GPU. One that is stuck in the kernel is left behind."""
        with suppress(OSError):
            self._input.close()
        self._hung = commands.finish(self._process, 0 if self._hung else TIME_TO_EXIT) is None
        self._output.close()
        self._errors.close()

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # Its answer will say how it died.
            self._input.write(json.dumps(message).encode() + b"\n")
            self._input.flush()

    def _death(self) -> dict[str, Any]:
        status = commands.finish(self._process, TIME_TO_EXIT)
        self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 400))
        log = self._errors.read().decode(errors="replace")
        return {"failure": "death", "status": status, "text": commands.Result(status, "", "").ending, "log": log}
