"""All that the controller needs to know about a host's containerd, read in one go."""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Optional

from ..basics import commands, files, serial, versions
from ..host import kubelet
from ..host.kubelet import CONTAINERD_SOCKET
from ..host.workload import Workload
from . import config_tree, cri, daemon, journal, ownership
from .config_tree import ConfigFile, Dump
from .handlers import Runtimes
from .journal import Journal

DEFAULT_CONFIG = "/etc/containerd/config.toml"


@dataclass(frozen=True)
class Inspection:
    executable: str
    release: str
    tree: list[ConfigFile]
    """The root file, then its imports in load order."""
    drop_in: ConfigFile
    dormant: list[str]
    """Other files in conf.d that nothing imports."""
    present: Dump
    baseline: Dump
    """The configuration without the nvidia drop-in, which may be stale or broken."""
    socket: str = CONTAINERD_SOCKET
    running: Runtimes | None = None
    meant_to_run: bool = False
    harm_of_restart: str = ""
    journal: Journal = field(default_factory=Journal)
    cri_failure: str = ""
    """What the daemon logged, if it has started with these very files and CRI did not come up."""
    private: list[str] = field(default_factory=list)
    """The files that not everyone can read."""

    @property
    def major(self) -> int:
        return config_tree.major_of(self.release)

    @property
    def root(self) -> ConfigFile:
        return self.tree[0]


Inspector = Callable[[Optional[str], Optional[str]], Optional[Inspection]]


def newest_config_version(release: str) -> int:
    number = versions.numbers(release)
    return 2 if number < (2,) else 3 if number < (2, 3) else 4


def fingerprint(tree: list[ConfigFile]) -> str:
    return hashlib.sha256("\0".join(f"{each.path}\0{each.text}" for each in tree).encode(errors="replace")).hexdigest()


def inspect(executable: str | None, config: str | None, workload: Workload) -> Inspection | None:
    """Return None on a host that has no containerd."""
    service = daemon.observe()
    executable = executable or _find(service)
    if not executable:
        return None
    root = os.path.abspath(config or commands.option(service.command, "--config", "-c") or DEFAULT_CONFIG)
    release = config_tree.release_of(executable)
    tree = config_tree.load_order(root, {}, release)
    drop_in = config_tree.drop_in_path(root)
    loaded = {each.path for each in tree}
    defaults = {root: f"version = {newest_config_version(release)}\n"} if tree[0].text is None else {}
    present = config_tree.dump(executable, root, defaults)
    baseline = config_tree.dump(executable, root, {drop_in: ""}) if drop_in in loaded else present
    socket = service.socket(baseline.text)
    running = cri.running(socket) if service.meant_to_run else None
    return Inspection(
        executable,
        release,
        tree,
        ConfigFile(drop_in, files.read(drop_in)),
        sorted(set(glob.glob(f"{glob.escape(os.path.dirname(drop_in))}/*.toml")) - loaded - {drop_in}),
        present,
        baseline,
        socket,
        running,
        service.meant_to_run,
        service.harm_of_restart(workload),
        journal.read(root),
        service.cri_failure(loaded) if service.meant_to_run and not running and not present.cri_disabled else "",
        sorted(filter(files.is_private, loaded)),
    )


def inspector(workload: Workload) -> Inspector:
    """Return `inspect` for callers that change nothing, and so can share one inspection."""
    return cache(partial(inspect, workload=workload))


def answer(
    executable: str | None,
    config: str | None,
    workload: Workload,
    inspect: Inspector | None = None,
    wired: Collection[str] = (),
) -> dict[str, Any]:
    """Return the inspection for the controller or, where another tool owns the runtime, what to set there."""
    found = (inspect or inspector(workload))(executable, config)
    named_by_user = executable or config
    advice = (
        None
        if named_by_user
        else ownership.advice(
            kubelet.observe(workload), found.socket if found else None, (found.root.text or "") if found else "", wired
        )
    )
    return {
        "inspection": serial.dump(found) if advice is None else None,
        "findings": serial.dump(advice or []),
        "wired": sorted(wired),
    }


def _find(service: daemon.Service) -> str | None:
    started = service.command[0] if service.command else ""
    return commands.which(started if os.path.basename(started) == "containerd" else "containerd")
