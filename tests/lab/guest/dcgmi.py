"""Stand-in for dcgmi 4, after dcgmi/Diag.cpp, dcgmi/Command.cpp and nvvs/src/NvvsCommon.cpp in NVIDIA/DCGM v4.6.0."""

from __future__ import annotations

import argparse
import json
import os
import pwd
import socket
import sys
from pathlib import Path
from typing import Any

from .machine import Gpu, Machine
from .nv_hostengine import ADDRESS
from .packages.dcgm import PLUGINS
from .smi_report import PERSISTENT

ENGINES = Path("/run/lab/dcgm-engines")
"""Which engine each diagnostic had, for the tests."""
ROOT, GROUP = "DCGM Diagnostic", {"entity_group": "GPU", "entity_group_id": 1}
CATEGORIES = {"software": "Deployment", "memory": "Hardware", "pcie": "Integration"}


def outcome(test: str, machine: Machine, gpu: Gpu) -> dict[str, Any]:
    if test == "software" and not PERSISTENT.exists():
        return failure("Persistence mode is disabled.", 29, 8, 5)
    if test == "software" and machine.has("dcgm_sram_threshold", gpu):
        return failure("The SRAM threshold is exceeded.", 118, 10, 2)
    return {"status": "Pass"}


def failure(text: str, number: int, category: int, severity: int) -> dict[str, Any]:
    error = {"warning": text, "error_id": number, "error_category": category, "error_severity": severity}
    return {"status": "Fail", "warnings": [error]}


def cannot_run(reason: str) -> int:
    print(json.dumps({ROOT: {"version": "4.6.0", "runtime_error": reason}}, indent="\t"))
    return 226


def diagnose(level: int, stats: str) -> int:
    machine, categories, severities = Machine.load(), [], set()
    major = 13 if int(Path("/run/lab/kernel/module/nvidia/version").read_text()[:3]) >= 580 else 12
    if not os.access(stats, os.W_OK):
        return cannot_run(f"Error: cannot access statspath '{stats}'")
    if not os.path.isdir(f"{PLUGINS}/cuda{major}"):
        return cannot_run(f"There are no plugins for CUDA {major}.")
    for test in CATEGORIES if level > 1 else ["software"]:
        results = [{**GROUP, "entity_id": at, **outcome(test, machine, gpu)} for at, gpu in enumerate(machine.gpus)]
        errors = [error for each in results for error in each.get("warnings", [])]
        severities |= {error["error_severity"] for error in errors}
        summary = {"status": "Fail", "warnings": errors} if errors else {"status": "Pass"}
        tests = [{"name": test, "results": results, "test_summary": summary}]
        categories.append({"category": CATEGORIES[test], "tests": tests})
        Path(stats, f"stats_{test}.json").write_text("{}")
    groups = [{**GROUP, "entities": [{"entity_id": at} for at in range(len(machine.gpus))]}]
    print(json.dumps({ROOT: {"test_categories": categories}, "entity_groups": groups}, indent="\t"))
    return 205 if 2 in severities else 226 if severities else 0


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["diag", "discovery"])
    parser.add_argument("--host", choices=["127.0.0.1:5555"])
    parser.add_argument("-r", "--run", type=int)
    parser.add_argument("-j", "--json", action="store_true")
    parser.add_argument("-l", "--list", action="store_true")
    parser.add_argument("--statspath", default=".")
    given = parser.parse_args()
    with socket.socket() as connection:
        connected = connection.connect_ex(ADDRESS) == 0
    if given.command == "discovery":
        print(f"{len(Machine.load().gpus)} GPUs found." if connected else "Error: unable to establish a connection")
        return 0 if connected else 235
    # Without a connection it starts an engine of its own, in silence. The service's tests run under its account.
    with ENGINES.open("a") as log:
        log.write("service\n" if connected else "embedded\n")
    if connected:
        os.setuid(pwd.getpwnam("nvidia-dcgm").pw_uid)
    return diagnose(given.run, given.statspath)


if __name__ == "__main__":
    sys.exit(main())
