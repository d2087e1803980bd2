"""Running nccl-tests' all-reduce between one host's GPUs, and reading its table."""

from __future__ import annotations

import re
import shutil
import tempfile
from dataclasses import dataclass

from ..basics import commands
from ..basics.findings import finding, quote
from . import tool_run
from .model import BURN_IN, FAILED, PASSED, QUICK, STANDARD, ToolResult

NAME, PROGRAM, FIGURE = "nccl", "all_reduce_perf", "bus_bandwidth"
# No distribution packages it. These are where GPU clouds' images have their builds.
FOLDERS = "/opt/nccl-tests/build:/opt/nccl_tests/build:/usr/local/nccl-tests/build"
# The largest message, and the seconds that the run may take. The program lowers the former to fit the GPUs' memory.
RUNS = {QUICK: ("256M", 120), STANDARD: ("8G", 600), BURN_IN: ("8G", 600)}
# At INFO, NCCL logs into the middle of rows. A floor would fail a run that is only slow.
ENVIRONMENT = {"NCCL_DEBUG": "WARN", "NCCL_TESTS_MIN_BW": "0"}
LOG_LINE = re.compile(r"(?<!\S)\S+:\d+:\d+ \[\d+\] .*NCCL (?:INFO|WARN).*\n")
FOOTER = re.compile(r"^# Out of bounds values *: *(\d{1,20}) ", re.MULTILINE)
NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]+)?(e[+-][0-9]{1,2})?")


@dataclass(frozen=True)
class Table:
    bus_bandwidth: float | None
    """Of the largest message, out of place, in GB/s. The footer's average spans all sizes, and means little."""
    checked: bool
    """Whether the run compared its results, and reached its end."""
    wrong: bool


def run(level: str, gpus: int) -> ToolResult | None:
    program = commands.which(PROGRAM) or shutil.which(PROGRAM, path=FOLDERS)
    if not program or gpus < 2:
        return None
    largest, seconds = RUNS[level]
    argv = [program, "-b", "64M", "-e", largest, "-f", "2", "-g", str(gpus), "-c", "1"]
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
        return judge(tool_run.within(seconds, argv, scratch, ENVIRONMENT))


def parse(text: str) -> Table:
    """Releases and options differ in their columns, so the header says which is which."""
    header: list[str] = []
    rows: list[list[tuple[str, str]]] = []
    for words in map(str.split, LOG_LINE.sub("", text).splitlines()):
        if words[:3] == ["#", "size", "count"]:
            header = words[1:]
        elif header and len(words) > 2 and all(NUMBER.fullmatch(each) for each in words[:2]):
            rows.append(list(zip(header, words)) if len(words) >= len(header) else [("size", words[0])])
    largest = max(rows, key=lambda row: _numbers(row, "size"), default=[])
    footer = FOOTER.search(text)
    # Old releases have `error`, the largest deviation, which need not be zero. Only their footer judges it.
    wrong = any(any(_numbers(row, "#wrong")) for row in rows) or bool(footer and int(footer[1]))
    return Table(
        next(iter(_numbers(largest, "busbw")), None), bool(footer and _numbers(largest, "#wrong", "error")), wrong
    )


def judge(result: commands.Result) -> ToolResult:
    """The exit statuses differ between releases, so only zero has a meaning."""
    table = parse(result.stdout)
    if table.wrong:
        evidence = f"{PROGRAM} found values that are not the sum of what the GPUs sent."
        return ToolResult(NAME, FAILED, findings=[finding("nccl_wrong_result", evidence)])
    if result.ok and table.checked and table.bus_bandwidth is not None:
        return ToolResult(NAME, PASSED, {FIGURE: table.bus_bandwidth})
    ending = "gives no checked result" if result.ok else result.ending
    return tool_run.not_run(NAME, f"{PROGRAM} {ending}: {quote(result.output[-400:])}.")


def _numbers(row: list[tuple[str, str]], *columns: str) -> list[float]:
    return [float(value) for name, value in row if name in columns and NUMBER.fullmatch(value)]
