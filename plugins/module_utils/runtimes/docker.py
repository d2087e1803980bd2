"""Docker Engine: `--runtime=nvidia` takes a reload, while `--gpus` and CDI are set up only when it starts."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..basics import commands, files, versions
from ..basics.findings import Finding, Refusal, finding, quote, some
from ..containerd import journal as journals
from ..containerd.handlers import HANDLER, RUNTIME
from ..containerd.journal import Journal
from ..host import kubelet
from ..host.workload import Workload
from ..toolkit import cdi
from . import daemon_json, dockerd, transaction
from .daemon_json import Settings
from .interface import RELOAD, RESTART, Files, Plan, Request, Runtime
from .live_restore import LiveRestore

HOOK = "nvidia-container-runtime-hook"
SNAP = "/snap/docker/current"
FIRST_TO_VALIDATE, FIRST_WITH_CDI, CDI_BY_DEFAULT = (23,), (25,), (28, 2)
CDI, DEFAULT, NVIDIA = "features.cdi", "default-runtime", f"runtimes.{HANDLER}"
BY_RUNTIME, BY_GPUS, BY_CDI = "--runtime=nvidia", "--gpus", "--device nvidia.com/gpu=all"
# Docker neither starts nor reloads with a key that is also given as a flag.
FLAGS = {CDI: ("--feature", "--feature cdi=true"), DEFAULT: ("--default-runtime", "--default-runtime={}")}


class Docker(Runtime):
    name, title, unit, patience = "docker", "Docker", dockerd.UNIT, 30

    def __init__(self, daemon: dockerd.Daemon, serves_kubelet: bool = False) -> None:
        self._daemon, self._path, self._serves_kubelet = daemon, daemon.path, serves_kubelet
        self._live_restore = LiveRestore(daemon)
        with suppress(ValueError):  # `_read` reports it.
            daemon.hosts += daemon_json.parse(files.read(self._path)).get("hosts") or []
        self._info = daemon.info()
        said = versions.release_in(f" {self._info['ServerVersion']}") if self._info else None
        self.release = said or cdi.release_of(daemon.program) or ""
        self._version = versions.numbers(self.release)

    def plan(self, request: Request, journal: Journal) -> Plan:
        text, settings = self._read()
        changes, clashes = self._changes(settings, request.set_as_default)
        default, hook_since = changes.get(DEFAULT), _hook_since(journal)

        def plan_of(wanted: Mapping[str, Any], ways: list[str]) -> Plan:
            notes = {"keys": daemon_json.noted(journal.notes.get("keys", {}), settings, wanted), "hook": hook_since}
            lacking = self._lacking(self._info, ways, hook_since, self._daemon.service.started) if self._info else []
            stale = self._info and (
                self._live_restore.is_borrowed
                or default not in (None, self._info["DefaultRuntime"])
                or daemon_json.get(settings, NVIDIA) != wanted.get(NVIDIA, daemon_json.get(settings, NVIDIA))
            )
            needs = RESTART if set(lacking) - {BY_RUNTIME} else RELOAD if lacking or stale else ""
            lacks = partial(self._lacks, [each for each in ways if each != BY_GPUS], default)
            return Plan({self._path: daemon_json.edited(text, wanted)}, needs, lacks, notes=notes)

        whole = plan_of(changes, self._ways(daemon_json.parse(daemon_json.edited(text, changes))))
        meanwhile = plan_of({key: value for key, value in changes.items() if key != CDI}, [BY_RUNTIME])
        if whole.needs and not files.differing(whole.files):
            self.validate(whole.files)
        return Plan(whole.files, whole.needs, whole.lacks, clashes, meanwhile, whole.notes)

    def plan_removal(self, journal: Journal) -> Plan:
        present, _settings = self._read()
        text = daemon_json.reverted(present, journal.notes.get("keys", {}))
        if self._path in journal.original and daemon_json.same(text, journal.original[self._path]):
            text = journal.original[self._path]
        # A reload keeps whatever the file no longer names.
        needs = RESTART if self._info and text != files.read(self._path) else ""
        return Plan({self._path: text}, needs, partial(self._lacks, [], None))

    def findings(self) -> Iterator[Finding]:
        yield from _rootless()
        try:
            text, settings = self._read()
            if text and os.path.getmtime(self._path) > self._daemon.service.started:
                self.validate({self._path: text})
        except Refusal as refusal:
            yield refusal.finding
            return
        if not self._info:
            return
        ways = self._ways(daemon_json.parse(daemon_json.edited(text, self._changes(settings, None)[0])))
        hook_since = _hook_since(journals.read(transaction.root(self)))
        if lacking := self._lacking(self._info, ways, hook_since, self._daemon.service.started):
            yield finding("runtime_lacks_gpus", f"Docker {self.release} does not serve {some(lacking)}.")
        if self._serves_kubelet and self._info["DefaultRuntime"] != HANDLER:
            evidence = "The kubelet runs its pods on Docker's default runtime, which is not nvidia."
            yield finding("runtime_lacks_gpus", evidence, remedy="Set gpu_runtime_set_as_default to true.")
        folders, spec = self._info.get("CDISpecDirs") or [], cdi.refreshed_path()
        if self._version >= FIRST_WITH_CDI and BY_CDI not in ways:
            evidence = f"Docker's settings switch CDI off, so it does not serve {BY_CDI}."
            yield finding("runtime_lacks_gpus", evidence, remedy=f"Take features.cdi out of {self._path}.")
        elif folders and os.path.realpath(os.path.dirname(spec)) not in map(os.path.realpath, folders):
            evidence = f"Docker looks for CDI specs only in {some(folders)}, and the GPUs' spec is {spec}."
            yield finding("runtime_lacks_gpus", evidence, remedy=f"Add its folder to cdi-spec-dirs in {self._path}.")
        elif folders:
            yield from cdi.too_new_for("dockerd", self.title, self.release)

    def validate(self, edits: Files) -> None:
        if self._version >= FIRST_TO_VALIDATE and (said := self._daemon.check(edits[self._path])):
            raise Refusal("runtime_config_invalid", f"Docker would not start with {self._path}: {quote(said)}.")

    def shown(self, text: str) -> str:
        return daemon_json.shown(text)

    def harm_of_restart(self, workload: Workload) -> str:
        return self._daemon.harm_of_restart(workload, self._read()[1])

    def write(self, edits: Files) -> None:
        if self._path in edits:
            self._live_restore.write(edits[self._path])

    def reload(self) -> bool:
        return self._live_restore.give_back() if self._live_restore.is_borrowed else super().reload()

    def restart(self) -> bool:
        return self._live_restore.borrow() and super().restart()

    @contextmanager
    def sparing_containers(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._live_restore.give_back()

    def complaint(self) -> str:
        return self._daemon.complaint()

    def _read(self) -> tuple[str | None, Settings]:
        try:
            text = files.read(self._path)
            text = self._live_restore.users(text) if self._info else text
            settings = daemon_json.parse(text)
        except ValueError as error:
            raise Refusal("runtime_config_invalid", f"Docker's {self._path} cannot be read: {error}.") from None
        if self._daemon.service.meant_to_run and not self._info:
            state, where = self._daemon.service.state, self._daemon.socket or "a local socket"
            evidence = f"{self.unit} is {state}, and does not answer at {where}. It logged {quote(self.complaint())}."
            raise Refusal("runtime_unavailable", evidence)
        return text, settings

    def _changes(self, settings: Settings, set_as_default: bool | None) -> tuple[dict[str, Any], list[Finding]]:
        """Return the keys to set, and what has to be set by a flag instead."""
        flagged = dict(each.partition("=")[::2] for each in self._daemon.flag("--add-runtime"))
        changes: dict[str, Any] = {}
        if HANDLER not in flagged and not _can_run(daemon_json.get(settings, NVIDIA)):
            changes[NVIDIA] = {"path": RUNTIME, "args": []}
        if changes or "runtimes" in settings:  # A reload replaces the flags' runtimes with the file's.
            absent = flagged.keys() - (settings.get("runtimes") or {}).keys()
            changes |= {f"runtimes.{name}": {"path": flagged[name]} for name in sorted(absent)}
        if FIRST_WITH_CDI <= self._version < CDI_BY_DEFAULT and self._cdi_setting(settings) is None:
            changes[CDI] = True
        default = next(iter(self._daemon.flag(FLAGS[DEFAULT][0])), settings.get(DEFAULT))
        if set_as_default is not None and set_as_default != (default == HANDLER):
            changes[DEFAULT] = HANDLER if set_as_default else "runc"
        elif set_as_default and DEFAULT in settings:
            changes[DEFAULT] = HANDLER
        clashes = [
            finding(
                "runtime_managed_elsewhere",
                f"Docker is started with {flag}, which rules out {key} in {self._path}.",
                remedy=f"Start it with {instead.format(changes.pop(key))}.",
            )
            for key, (flag, instead) in FLAGS.items()
            if key in changes and self._daemon.flag(flag)
        ]
        return changes, clashes

    def _cdi_setting(self, settings: Settings) -> bool | None:
        flagged = dict(each.partition("=")[::2] for each in self._daemon.flag("--feature"))
        return flagged["cdi"] != "false" if "cdi" in flagged else daemon_json.get(settings, CDI)

    def _ways(self, settings: Settings) -> list[str]:
        """Return the ways of asking for a GPU that it would serve, if it started with these settings."""
        switch = self._cdi_setting(settings)
        has_cdi = self._version >= CDI_BY_DEFAULT if switch is None else switch and self._version >= FIRST_WITH_CDI
        has_cdi = has_cdi and settings.get("cdi-spec-dirs") not in ([], [""])
        has_hook = commands.which(HOOK) or not os.path.exists(RUNTIME)  # Or else the toolkit is yet to come.
        return [BY_RUNTIME, *[BY_GPUS] * bool(has_hook), *[BY_CDI] * bool(has_cdi)]

    def _lacking(self, info: dict[str, Any], ways: list[str], hook_since: float = 0, started: float = 1) -> list[str]:
        serves = {
            BY_RUNTIME: HANDLER in (info.get("Runtimes") or {}),
            BY_CDI: bool(info.get("CDISpecDirs")),
            # It cannot be asked. It looks for the hook once, when it starts. A clock may have been set back.
            BY_GPUS: bool(commands.which(HOOK)) and not started < hook_since <= time.time(),
        }
        return [each for each in ways if not serves[each]]

    def _lacks(self, ways: list[str], default: str | None) -> str:
        if not (info := self._daemon.info()):
            return "it does not answer"
        if lacking := self._lacking(info, ways):
            return f"it does not serve {some(lacking)}"
        return "" if default in (None, info["DefaultRuntime"]) else f"its default runtime is not {default}"


class Unreachable(Runtime):
    """A Docker whose settings are not the host's to edit."""

    name, title = "docker", "Docker"

    def plan(self, request: Request, journal: Journal) -> Plan:
        return Plan()

    def findings(self) -> Iterator[Finding]:
        yield from _rootless()
        if os.path.exists(SNAP):
            remedy = "Follow the NVIDIA section of the snap's README, or install Docker from a package."
            yield finding("runtime_managed_elsewhere", "Docker is a snap, with settings of its own.", remedy=remedy)
        elif os.path.exists("/run/docker.pid"):
            remedy = "Run `nvidia-ctk runtime configure --runtime=docker`, and restart Docker when it is idle."
            yield finding("runtime_managed_elsewhere", f"Docker is not run by {dockerd.UNIT}.", remedy=remedy)


def find(workload: Workload) -> Runtime:
    daemon, node = dockerd.Daemon(), kubelet.observe(workload)
    return (
        Docker(daemon, serves_kubelet=bool(node and "cri-dockerd" in node.socket)) if daemon.command else Unreachable()
    )


def _rootless() -> Iterator[Finding]:
    if users := [path.split("/")[3] for path in sorted(glob.glob("/run/user/*/docker.pid"))]:
        remedy = f"Let each switch CDI on in ~/.config/docker/daemon.json, and use {BY_CDI}."
        evidence = f"Rootless Docker runs for user id {some(users)}, with that user's own settings."
        yield finding("runtime_managed_elsewhere", evidence, remedy=remedy)


def _can_run(entry: Any) -> bool:
    """The user's own entry stays, unless its program is gone."""
    if not isinstance(entry, dict):
        return False
    path = str(entry.get("path", ""))
    return not path or path in (RUNTIME, os.path.basename(RUNTIME)) or bool(commands.which(path))


def _hook_since(journal: Journal) -> float:
    """Return since when the host has had the hook. An upgrade replaces it, which the daemon does not mind."""
    hook = commands.which(HOOK)
    return min(filter(None, (journal.notes.get("hook"), os.stat(hook).st_ctime if hook else 0)), default=0)
