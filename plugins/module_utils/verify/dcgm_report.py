"""Reading and judging what `dcgmi diag -j` prints, in DCGM 3 and 4. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..basics.codes.entry import REBOOT
from ..basics.commands import Result
from ..basics.findings import Finding, finding, one_line, quote, some
from .model import FAILED, PASSED, UNVERIFIED, ToolResult

NAME = "dcgm"
ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
PASS, FAIL = "Pass", "Fail"
# These need software beyond DCGM's own packages, so most hosts skip them.
EXTRAS = ("nccl_tests", "eud", "cpu_eud", "EUD Test")
# The numbers are those of dcgm_errors.h.
ISOLATE, CONFIGURATION, RESET = 2, 5, 6
OF_SOFTWARE = (3, 4, 6, 8, 16)
ROW_REMAP_FAILURE = 80
MOST_GPUS = 32
EXIT_ISOLATE = 205
EXITS = {
    200: "it cannot load NVML",
    202: "its engine is paused",
    203: "the diagnostic was killed",
    204: "its program nvvs is missing",
    217: "another diagnostic is running",
    233: "the GPUs are not of one model",
    235: "it lost its engine",
    245: "it timed out",
    250: "it does not support this driver",
}


@dataclass(frozen=True)
class Error:
    text: str
    id: int | None = None
    category: int | None = None
    severity: int | None = None


@dataclass(frozen=True)
class Row:
    """One test's result for one entity, such as "GPU 3", or for "the host"."""

    test: str
    entity: str
    status: str
    errors: list[Error] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    rows: list[Row] = field(default_factory=list)
    gpus: int | None = None
    runtime_error: str = ""


def parse(text: str) -> Report | None:
    """Return None unless the text has a report. Warnings may come before it."""
    for brace in re.finditer(r"^\{", text, re.MULTILINE):
        with suppress(ValueError, RecursionError):
            document = json.JSONDecoder().raw_decode(text, brace.start())[0]
            for root in _objects([document.get(name) for name in ROOTS]):
                tests = (test for each in _objects(root.get("test_categories")) for test in _objects(each.get("tests")))
                rows = [row for test in tests for row in _rows(test)]
                return Report(rows, _count_gpus(document), str(root.get("runtime_error") or ""))
    return None


def judge(result: Result, gpus: int) -> ToolResult:
    """The exit status alone proves little: 226 can mean a setting, and 0 that every test was skipped."""
    report = parse(result.stdout) or Report()
    failures = [(row, error) for row in report.rows if row.status == FAIL for error in row.errors or [Error("")]]
    findings = _failures(failures, result.status == EXIT_ISOLATE)
    skipped = [row for row in report.rows if row.status not in (PASS, FAIL) and row.test not in EXTRAS]
    if tests := dict.fromkeys(row.test for row in skipped):
        entities = dict.fromkeys(row.entity for row in skipped)
        findings.append(finding("dcgm_skipped", f"DCGM skipped {some(tests)} on {some(entities, 8)}."))
    if report.gpus is not None and report.gpus < gpus:
        evidence = f"DCGM tested {report.gpus} of the host's {gpus} GPUs."
        findings.append(finding("dcgm_skipped", evidence, remedy="Compare `dcgmi discovery -l` with `nvidia-smi -L`."))
    has_passes = any(row.status == PASS for row in report.rows)
    if report.runtime_error or not (failures or (result.ok and (has_passes or skipped))):
        why = f", since {EXITS[result.status]}" if result.status in EXITS else ""
        said = report.runtime_error or (result.stderr if report.rows else result.output)
        findings.append(finding("tool_not_run", f"`dcgmi diag` {result.ending}{why}: {quote(said)}."))
    status = FAILED if any(each.fatal for each in findings) else UNVERIFIED if findings else PASSED
    return ToolResult(NAME, status, findings=findings)


def _failures(failures: list[tuple[Row, Error]], asks_to_isolate: bool) -> list[Finding]:
    """Give one finding for each kind of error in a test, however many GPUs have it."""
    alike: dict[tuple[str, int | None, int | None], list[tuple[Row, Error]]] = {}
    for row, error in failures:
        alike.setdefault((row.test, error.id, error.severity), []).append((row, error))
    findings = []
    for group in alike.values():
        (row, error), entities = group[0], dict.fromkeys(each.entity for each, _error in group)
        said = f": {quote(error.text)}" if error.text else ""
        evidence = f"DCGM's test {row.test} failed on {some(entities, 8)}{said}."
        # DCGM also asks for a reset when it only found another program on the GPU.
        if error.severity == CONFIGURATION or error.category in OF_SOFTWARE:
            findings.append(finding("dcgm_setup", evidence))
        elif error.severity == RESET and error.id != ROW_REMAP_FAILURE:
            findings.append(finding("dcgm_failed", evidence, kind=REBOOT, remedy="Reboot the host, and verify it."))
        # Early releases of DCGM 3 give no severity, except through the exit status.
        elif error.severity in (ISOLATE, RESET) or (error.severity is None and asks_to_isolate):
            findings.append(finding("dcgm_failed", evidence))
        else:
            findings.append(finding("dcgm_suspect", evidence))
    return findings


def _rows(test: dict[str, Any]) -> Iterator[Row]:
    name = one_line(str(test.get("name")))
    rows = [Row(name, _entity(each), str(each.get("status")), _errors(each)) for each in _objects(test.get("results"))]
    yield from rows
    for summary in _objects([test.get("test_summary")]):
        # Errors of no GPU are only here. Newer builds repeat the others.
        own = [error for error in _errors(summary) if not any(error in row.errors for row in rows)]
        status = str(summary.get("status"))
        if not rows or (status == FAIL and (own or all(row.status != FAIL for row in rows))):
            yield Row(name, "the host", status, own)


def _entity(result: dict[str, Any]) -> str:
    if "entity_id" in result:
        return one_line(f"{result.get('entity_group', 'GPU')} {result['entity_id']}")
    number = str(result.get("gpu_id"))  # An error of no GPU has a huge or a negative one.
    return f"GPU {number}" if number in map(str, range(MOST_GPUS)) else "the host"


def _errors(result: dict[str, Any]) -> list[Error]:
    entries = result.get("warnings")
    if isinstance(entries, str):
        return [Error(entries)]
    return [
        # DCGM 3's deployment tests have their text under the plural.
        Error(
            str(each.get("warning") or each.get("warnings") or ""),
            *(_number(each.get(f"error_{key}")) for key in ("id", "category", "severity")),
        )
        for each in _objects(entries)
    ]


def _count_gpus(document: dict[str, Any]) -> int | None:
    for group in _objects(document.get("entity_groups")):
        if group.get("entity_group") == "GPU":
            return len(_objects(group.get("entities")))
    ids = document.get("GPU Device IDs")
    return len(ids) if isinstance(ids, list) else None


def _number(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _objects(value: object) -> list[dict[str, Any]]:
    """DCGM 3's lists have null where a test did not run."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
