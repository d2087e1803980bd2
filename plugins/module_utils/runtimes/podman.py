"""Podman has no daemon, and reads the host's CDI spec for each container. So it is only checked."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator

from ..basics import versions
from ..basics.files import read_value
from ..basics.findings import Finding, finding
from ..containerd.journal import Journal
from ..host.workload import Workload
from ..toolkit import cdi
from .interface import Plan, Request, Runtime

FIRST_WITH_CDI = (4, 1)
# In rising priority: a file hides its namesake in the earlier folder.
HOOK_FOLDERS = ("/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d")


class Podman(Runtime):
    name, title = "podman", "Podman"

    def __init__(self, release: str) -> None:
        self.release = release

    def plan(self, request: Request, journal: Journal) -> Plan:
        return Plan()

    def findings(self) -> Iterator[Finding]:
        if versions.numbers(self.release) < FIRST_WITH_CDI:
            evidence = f"Podman {self.release} does not take --device nvidia.com/gpu=all."
            yield finding("runtime_lacks_gpus", evidence, remedy="Upgrade Podman to 4.1 or later.")
            return
        yield from cdi.too_new_for("podman", self.title, self.release)
        hooks = {os.path.basename(path): path for each in HOOK_FOLDERS for path in sorted(glob.glob(f"{each}/*.json"))}
        for path in hooks.values():
            if "nvidia-container-" in read_value(path):
                yield finding("oci_hook_conflicts", f"Podman runs the hook in {path}.")


def find(_workload: Workload) -> Podman | None:
    release = cdi.release_of("podman")
    return Podman(release) if release else None
