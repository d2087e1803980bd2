"""Putting Slurm's two programs and gres.conf on a host, and checking that slurm.conf makes use of them."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..basics import files, systemd
from ..basics.findings import Finding, Refusal, finding
from ..basics.outcome import Outcome
from ..host.observation import Observation
from . import gres_file
from . import node as slurm

ARCHIVE = Path("/usr/local/lib/baremetal-gpu-slurm.pyz")
PROGRAMS = {
    "RebootProgram": "/usr/local/sbin/baremetal-gpu-slurm-reboot",
    "HealthCheckProgram": "/usr/local/sbin/baremetal-gpu-slurm-health",
}
SHORTEST_REAL_BOOT = 600


def inspect(digest: str, write_gres: bool, host: Observation, apply: bool = False) -> dict[str, Any]:
    """Tell whether the programs with this digest are still to be installed. `apply` is only about gres.conf."""
    workload = host.workload
    if "slurmd" not in workload.services and not systemd.starts_at_boot("slurmd.service"):
        return {"changed": False}
    current = ARCHIVE.exists() and hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() == digest
    outcome = Outcome([] if current and not files.differing(_launchers()) else ["install Slurm's programs"])
    if "slurmd" in workload.services:
        try:
            outcome.findings += advice(slurm.settings())
        except Refusal as refusal:
            outcome.findings.append(finding("check_incomplete", f"Could not check Slurm: {refusal.finding.evidence}"))
    if write_gres:
        gres_file.ensure(host, outcome, apply)
    return outcome.result(is_node=True)


def install(archive: str, write_gres: bool, host: Observation, apply: bool) -> dict[str, Any]:
    content = base64.b64decode(archive)
    result = inspect(hashlib.sha256(content).hexdigest(), write_gres, host, apply)
    if apply and result["changed"]:
        files.replace(ARCHIVE, content.decode(errors="surrogateescape"))
        for path, text in _launchers().items():
            files.replace(path, text, 0o755)
    return result


def remove(outcome: Outcome, apply: bool) -> None:
    present = [path for path in (*PROGRAMS.values(), str(ARCHIVE)) if os.path.exists(path)]
    outcome.changes += [f"remove {path}" for path in present]
    if present:
        gres_file.remove(outcome, apply)
    with suppress(Refusal):
        if present and set(PROGRAMS.values()) & set(slurm.settings().values()):
            evidence = "slurm.conf still names the programs that were removed."
            outcome.findings.append(finding("slurm_not_configured", evidence, remedy="Take them out of it."))
    if apply:
        files.replace_all(dict.fromkeys(present))


def advice(settings: Mapping[str, str]) -> Iterator[Finding]:
    def seconds(name: str) -> int:
        found = re.match(r"\d+", settings.get(name, ""))
        return int(found[0]) if found else 0

    # A site's own programs may well call ours, so only an absent setting is reported.
    lines = [f"{name}={path}" for name, path in PROGRAMS.items() if settings.get(name, "(null)") == "(null)"]
    if slurm.reboots_from_controller(settings):
        lines = [line for line in lines if not line.startswith("RebootProgram=")]
        if settings.get("RebootProgram", "(null)") in ("(null)", PROGRAMS["RebootProgram"]):
            yield finding("slurm_reboots_from_controller", "SlurmctldParameters has reboot_from_controller.")
    lines += [] if seconds("HealthCheckInterval") else ["HealthCheckInterval=300"]
    if lines:
        missing = ", ".join(line.partition("=")[0] for line in lines)
        yield finding("slurm_not_configured", f"slurm.conf sets no {missing}.", remedy=f"Add {' '.join(lines)}")
    if seconds("ResumeTimeout") < SHORTEST_REAL_BOOT:
        yield finding("slurm_resume_timeout_short", f"ResumeTimeout is {seconds('ResumeTimeout')} s.")


def _launchers() -> dict[str, str | None]:
    command = f"exec {shlex.quote(sys.executable)} -I {ARCHIVE}"
    return {path: f"#!/bin/sh\n{files.MANAGED}{command} {path.rpartition('-')[2]}\n" for path in PROGRAMS.values()}
