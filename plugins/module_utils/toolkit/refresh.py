"""Keeping the host's CDI spec true to this boot, readable by its containerd, and the only one of its kind."""

from __future__ import annotations

import glob
import os
import re

from ..basics import commands, files, versions
from ..basics.findings import finding, quote
from ..basics.outcome import Outcome
from ..host.observation import Observation
from ..host.services import Service
from . import cdi

UNIT = "nvidia-cdi-refresh.service"
SETTINGS = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"
SET_ASIDE = ".before-baremetal-gpu"
SPEC_VERSION = "0.7.0"
# NVIDIA's unit has no ordering, and has run before the driver was usable. The timeout frees the kubelet from a hang.
DROP_IN = """\
[Unit]
After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service
Before=kubelet.service slurmd.service

[Service]
TimeoutStartSec=120
ExecStartPost=-/usr/bin/nvidia-ctk system create-dev-char-symlinks --create-all
"""
MAKE_LINKS = ["nvidia-ctk", "system", "create-dev-char-symlinks", "--create-all"]
OLDER_SPEC = "Environment=NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS=no-additional-gids-for-device-nodes\n"


def service() -> Service:
    release = versions.release_in(commands.run(["containerd", "--version"]).stdout)
    readable = (cdi.newest_readable(release) if release else None) or SPEC_VERSION
    return Service(UNIT, DROP_IN + (OLDER_SPEC if versions.numbers(readable) < versions.numbers(SPEC_VERSION) else ""))


def ensure(host: Observation, outcome: Outcome, apply: bool) -> None:
    refresh = service()
    refresh.configure(host.workload, outcome, apply)
    if not host.loaded:
        return
    overrides = re.findall(r"^NVIDIA_CTK_CDI_OUTPUT_FILE_PATH=\"?([^\"\s]+)", files.read(SETTINGS) or "", re.MULTILINE)
    path = overrides[-1] if overrides else cdi.HOST_SPEC
    reconfigured = any(UNIT in change or change.startswith("install ") for change in outcome.changes)
    if reconfigured or not _is_current(path) or cdi.missing_links():
        refresh.start(outcome, apply)
        if apply and cdi.missing_links():
            _make_links(outcome)
    if not apply or _is_current(path):  # Another spec goes only once ours can stand in for it.
        for other in [each.path for each in cdi.specs() if each.kind == cdi.HOST_KIND]:
            if os.path.realpath(other) != os.path.realpath(path):
                outcome.changes.append(f"set aside {other}")
                if apply:
                    os.rename(other, other + SET_ASIDE)


def bring_back_others() -> None:
    for path in (path for folder in cdi.FOLDERS for path in glob.glob(f"{folder}/*{SET_ASIDE}")):
        os.rename(path, path.removesuffix(SET_ASIDE))


def _make_links(outcome: Outcome) -> None:
    """The unit ignores this command's failure, since the CDI spec is of use without the links."""
    if not (result := commands.run(MAKE_LINKS)).ok:
        evidence = f"`{' '.join(MAKE_LINKS)}` {result.ending}: {quote(result.output[-500:])}."
        outcome.findings.append(finding("service_failed", evidence))


def _is_current(path: str) -> bool:
    spec = cdi.read(path)
    return spec is not None and bool(spec.devices) and not cdi.staleness(spec)
