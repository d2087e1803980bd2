"""Running the field's own tests, where they are installed."""

from __future__ import annotations

from collections.abc import Sequence

from ..basics.findings import quote
from . import dcgm, dcgm_report, nccl
from .model import ToolResult
from .tool_run import not_run

TOOLS = {dcgm_report.NAME: dcgm.run, nccl.NAME: nccl.run}
NAMES = tuple(TOOLS)


def run(names: Sequence[str], level: str, gpus: int) -> list[ToolResult]:
    """Run them in turn on a host that is idle. One that is not installed, or has nothing to test, has no result."""
    results = []
    for name in dict.fromkeys(names):
        try:
            result = TOOLS[name](level, gpus)
        except OSError as error:
            result = not_run(name, f"{name} could not be started: {quote(str(error))}.")
        results += [result] if result else []
    return results
