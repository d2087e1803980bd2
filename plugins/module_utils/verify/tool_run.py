"""What running DCGM's diagnostic and nccl-tests have in common."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..basics import commands
from ..basics.findings import finding
from .model import UNVERIFIED, ToolResult

# On SIGTERM, dcgmi tells its engine to abort and waits up to 25 s. After SIGKILL, the engine would go on testing.
GRACE = 30


def within(seconds: float, argv: Sequence[str], folder: str, env: Mapping[str, str] | None = None) -> commands.Result:
    """Run a program in a folder. The deadline is kept by `timeout`, so that it holds even if we are killed."""
    started = time.monotonic()
    limited = ["timeout", f"--kill-after={GRACE}", str(seconds), "env", f"--chdir={folder}", *argv]
    result = commands.run(limited, seconds + GRACE + 5, env)
    return replace(result, status=None) if not result.ok and time.monotonic() - started >= seconds else result


def not_run(name: str, evidence: str, remedy: str = "") -> ToolResult:
    return ToolResult(name, UNVERIFIED, findings=[finding("tool_not_run", evidence, remedy=remedy)])
