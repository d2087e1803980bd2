"""Keeping the host's CDI spec true to this boot, readable by its runtimes, and the only one of its kind."""

from __future__ import annotations

import glob
import os
import re

from ..basics import commands, systemd, versions
from ..basics.findings import finding, quote
from ..basics.outcome import Outcome
from ..host import boot_order
from ..host.observation import Observation
from ..host.services import Service
from . import cdi

UNIT = boot_order.CDI_REFRESH
SET_ASIDE = ".before-baremetal-gpu"
SPEC_VERSION = "0.7.0"
# NVIDIA's condition knows only some of the module's file names, and up to 1.20.0 nothing makes /dev/nvidia-uvm before
# the spec lists the nodes. The timeout frees the kubelet from a hang.
DROP_IN = """\
[Unit]

[Service]
TimeoutStartSec=120
ExecCondition=
ExecStartPre=-/sbin/modprobe --quiet nvidia-uvm
ExecStartPre=-/usr/bin/nvidia-ctk system create-device-nodes --control-devices
ExecStartPost=-/usr/bin/nvidia-ctk system create-dev-char-symlinks --create-all
"""
MAKE_LINKS = ["nvidia-ctk", "system", "create-dev-char-symlinks", "--create-all"]
OLDER_SPEC = "Environment=NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS=no-additional-gids-for-device-nodes\n"
# When nvidia-smi fails, NVIDIA's unit tries it at other paths, where the shell does not find it.
ASIDES = re.compile(r"\S*sh: .*/nvidia-smi: |NVML library version: ")


def service() -> Service:
    release = versions.release_in(commands.run(["containerd", "--version"]).stdout)
    limits = [
        release and cdi.newest_readable(release),
        *(cdi.newest_for(each, cdi.release_of(each)) for each in cdi.ENGINES),
    ]
    readable = min(filter(None, limits), key=versions.numbers, default=SPEC_VERSION)
    drop_in = DROP_IN + (OLDER_SPEC if versions.numbers(readable) < versions.numbers(SPEC_VERSION) else "")
    return Service(UNIT, drop_in, asides=ASIDES)


def ensure(host: Observation, outcome: Outcome, apply: bool, new_packages: bool = False) -> None:
    refresh = service()
    reconfigured = refresh.configure(host.workload, outcome, apply) or new_packages
    if not host.loaded:
        return
    path = cdi.refreshed_path()
    # A new drop-in alone is no reason to touch a sound spec under jobs.
    if (reconfigured and not host.workload.gpu_jobs) or _flaw(path) or cdi.missing_links():
        _run(refresh, path, host, outcome, apply)
    if not apply or not _flaw(path):  # Another spec goes only once ours can stand in for it.
        for other in [each.path for each in cdi.specs() if each.kind == cdi.HOST_KIND]:
            if os.path.realpath(other) != os.path.realpath(path):
                outcome.changes.append(f"set aside {other}")
                if apply:
                    os.rename(other, other + SET_ASIDE)


def bring_back_others() -> None:
    for path in (path for folder in cdi.FOLDERS for path in glob.glob(f"{folder}/*{SET_ASIDE}")):
        os.rename(path, path.removesuffix(SET_ASIDE))


def _run(refresh: Service, path: str, host: Observation, outcome: Outcome, apply: bool) -> None:
    if not apply:
        refresh.start(outcome, apply)
        return
    unread = systemd.show(UNIT, "NeedDaemonReload")["NeedDaemonReload"] == "yes"
    if unread and not host.workload.gpu_jobs:  # An earlier run wrote the drop-in under jobs.
        systemd.reload()
    attempt = Outcome()
    refresh.start(attempt, apply)
    outcome.findings += attempt.findings
    # systemctl also reports success for a unit that it skipped.
    if not (flaw := _flaw(path)):
        outcome.changes += attempt.changes
    elif unread and host.workload.gpu_jobs:
        outcome.findings.append(refresh.deferred(host.workload))
    elif not attempt.findings:
        outcome.findings.append(finding("service_failed", f"{UNIT} was started, but {flaw}"))
    if cdi.missing_links():
        _make_links(outcome)


def _make_links(outcome: Outcome) -> None:
    """The unit ignores this command's failure, since the CDI spec is of use without the links."""
    if not (result := commands.run(MAKE_LINKS)).ok:
        evidence = f"`{' '.join(MAKE_LINKS)}` {result.ending}: {quote(result.output[-500:])}."
        outcome.findings.append(finding("service_failed", evidence))


def _flaw(path: str) -> str | None:
    spec = cdi.read(path)
    if not spec or not spec.devices:
        return f"{path} {'names no GPU' if spec else 'is absent'}."
    return cdi.staleness(spec) or (None if spec.has_uvm else f"{path} lacks {cdi.UVM}.")
