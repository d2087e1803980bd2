"""Running DCGM's diagnostic, on the one engine that a host may have."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import suppress

from ..basics import commands
from ..basics.findings import finding, quote, some
from ..host import processes
from ..host.processes import Process, Table
from . import tool_run
from .dcgm_report import NAME, judge
from .model import BURN_IN, QUICK, STANDARD, UNVERIFIED, ToolResult

PROC = "/proc"
# The engine's service account must be able to reach it, which it may not where TMPDIR leads.
SCRATCH = "/var/tmp"
ENGINE, EXPORTER = "nv-hostengine", "dcgm-exporter"
# DCGM's run level, and the seconds that it may take on eight GPUs.
RUNS = {QUICK: ("1", 120), STANDARD: ("2", 900), BURN_IN: ("3", 2700)}


def run(level: str, gpus: int) -> ToolResult | None:
    if not (dcgmi := commands.which("dcgmi")):
        return None
    running = [each for each in Table(PROC).processes.values() if _is_engine(each) and not each.has_ended]
    own = next((each for each in running if each.name == ENGINE and not (each.pod or each.in_a_container)), None)
    if others := [f"{each.name} (pid {each.pid})" for each in running if each is not own]:
        return _conflict(f"An engine runs in {some(others)}.")
    # With no engine at all, dcgmi starts one inside itself, which ends with it.
    address = ["--host", _address(own.arguments)] if own else []
    # `diag` does the same if it cannot connect. Other subcommands only fail.
    if own and not (answer := commands.run([dcgmi, "discovery", *address, "--list"])).ok:
        evidence = f"{ENGINE} (pid {own.pid}) runs, but `dcgmi discovery` {answer.ending}: {quote(answer.output)}."
        return _conflict(evidence, "Restart the service nvidia-dcgm, and verify the host again.")
    run_level, seconds = RUNS[level]
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-", dir=SCRATCH) as scratch:
        if account := own and commands.option(own.arguments, "--service-account"):
            with suppress(LookupError):  # Then the engine refuses, and says why.
                shutil.chown(scratch, account)
        argv = [dcgmi, "diag", *address, "--run", run_level, "--json", "--statspath", scratch]
        return judge(tool_run.within(seconds, argv, scratch), gpus)


def _conflict(evidence: str, remedy: str = "") -> ToolResult:
    return ToolResult(NAME, UNVERIFIED, findings=[finding("dcgm_engine_conflict", evidence, remedy=remedy)])


def _is_engine(process: Process) -> bool:
    if process.name == ENGINE:
        return True
    if process.name == EXPORTER:
        remote = commands.option(process.arguments, "-r", "--remote-hostengine-info")
        return not (remote or process.environment.get("DCGM_REMOTE_HOSTENGINE_INFO"))
    # Any monitoring agent can embed one. A mere client of DCGM does not open the driver.
    descriptors = f"{process.living}/fd"
    opened = (processes.link(f"{descriptors}/{each}") for each in processes.entries(descriptors))
    return "/dev/nvidiactl" in opened and "/libdcgm.so" in process.table.read_in_time(f"{process.living}/maps")


def _address(arguments: list[str]) -> str:
    if "-d" in arguments or any(each.startswith("--domain-socket") for each in arguments):
        path = commands.option(arguments, "-d", "--domain-socket") or ""
        return f"unix://{path if path.startswith('/') else '/tmp/nv-hostengine'}"
    bound = commands.option(arguments, "-b", "--bind-interface") or "ALL"
    host = "127.0.0.1" if bound.upper() in ("ALL", "0.0.0.0") else bound
    return f"{host}:{commands.option(arguments, '-p', '--port') or 5555}"
