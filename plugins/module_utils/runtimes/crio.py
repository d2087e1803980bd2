"""CRI-O reads a folder of drop-ins, and takes a new runtime on a reload, which touches no container."""

from __future__ import annotations

import http.client
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..basics import commands, files, systemd, versions
from ..basics.findings import Finding, Refusal, finding, quote
from ..containerd import daemon, dumps
from ..containerd.handlers import HANDLER, RUNTIME
from ..containerd.journal import Journal
from ..host.workload import Workload
from ..toolkit import runtime_settings
from . import drop_ins
from .interface import RELOAD, Files, Plan, Request, Runtime

UNIT = "crio.service"
SOCKET, ROOT, FOLDER = "/var/run/crio/crio.sock", "/etc/crio/crio.conf", "/etc/crio/crio.conf.d"
DEFAULT = "default_runtime"
NOT_COPIED = ("inherit_default_runtime", "runtime_config_path")


class Crio(Runtime):
    name, title, unit = "crio", "CRI-O", UNIT
    patience = 20

    def __init__(self, executable: str) -> None:
        self.executable, self.service = executable, daemon.observe(UNIT)
        self.release = versions.release_in(commands.run([executable, "--version"]).stdout) or ""
        self.socket = commands.option(self.service.command, "--listen") or SOCKET
        self.root = commands.option(self.service.command, "--config", "-c") or ROOT
        self.folder = commands.option(self.service.command, "--config-dir", "-d") or FOLDER
        self.drop_in = drop_ins.own_path(f"{self.folder}/99-nvidia.toml")
        self.running = self._ask()

    def plan(self, request: Request, journal: Journal) -> Plan:
        if not self.running:
            if self.service.meant_to_run:
                raise Refusal.of(self._silence())
            return Plan()
        asked, ours = request.set_as_default, files.read(self.drop_in)
        problem = _lacking(self.running, asked)
        if not problem and ours is None and self.drop_in not in journal.written:
            return Plan()
        present, handlers = self.running[DEFAULT], self.running["runtimes"]
        usual = "crun" if "crun" in handlers else "runc"
        default = drop_ins.default_to_write(asked, drop_ins.value_in(ours, DEFAULT), present, usual)
        if default == HANDLER != present and (cause := self._without_runc()):  # No pod at all would start.
            raise Refusal.of(cause)
        text = files.MANAGED + drop_ins.table("crio.runtime", {DEFAULT: default} if default else {})
        if HANDLER not in handlers or ours is None or f".{HANDLER}]" in ours:
            source = handlers.get(usual if present == HANDLER else present, {})
            # As nvidia-ctk does. Without monitor_path CRI-O drops the handler, since conmon need not be on the path.
            copied = {
                key: each
                for key, each in source.items()
                if each and key not in NOT_COPIED and not isinstance(each, dict)
            }
            values = copied | {"runtime_path": RUNTIME, "runtime_type": "oci"}
            text += drop_ins.table(f"crio.runtime.runtimes.{HANDLER}", dict(sorted(values.items())))
        needs = RELOAD if problem or text != ours else ""
        return Plan({self.drop_in: text}, needs, partial(self._lacks, asked))

    def plan_removal(self, journal: Journal) -> Plan:
        written = drop_ins.value_in(files.read(self.drop_in), DEFAULT)
        needs = RELOAD if self.running and os.path.exists(self.drop_in) else ""

        def lacks() -> str:
            running = self._ask()
            is_stale = running and written == HANDLER == running[DEFAULT]
            return "it does not answer" if not running else "nvidia is still its default" if is_stale else ""

        return Plan({self.drop_in: None}, needs, lacks)

    def validate(self, edits: Files) -> None:
        with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
            if os.path.isdir(self.folder):
                shutil.copytree(self.folder, scratch, dirs_exist_ok=True, ignore_dangling_symlinks=True)
            files.replace_all({f"{scratch}/{os.path.basename(path)}": text for path, text in edits.items()})
            root = self.root if os.path.exists(self.root) else ""
            result = commands.run([self.executable, "--config", root, "--config-dir", scratch, "config"])
        if not result.ok:
            reason = result.stderr.strip().rpartition("\n")[2].replace(scratch, self.folder)
            raise Refusal("runtime_config_invalid", f"CRI-O says {quote(reason)}.")

    def harm_of_restart(self, workload: Workload) -> str:
        return self.service.harm_of_restart(workload)

    def write(self, edits: Files) -> None:
        drop_ins.write(edits)

    def complaint(self) -> str:
        lines = systemd.log(UNIT)
        return next(
            (line for line in reversed(lines) if "Unable to reload" in line or "being ignored" in line), lines[-1]
        )

    def findings(self) -> Iterator[Finding]:
        if not self.running:
            yield from [self._silence()] if self.service.meant_to_run else []
        elif problem := _lacking(self.running, None):
            yield finding("runtime_lacks_gpus", f"CRI-O runs, but {problem}.", remedy="Run site.yml.")
        elif cause := self._without_runc():
            yield cause

    def _lacks(self, as_default: bool | None) -> str:
        running = self._ask()
        return _lacking(running, as_default) if running else "it does not answer"

    def _silence(self) -> Finding:
        return finding("runtime_unavailable", f"CRI-O does not answer at {self.socket}.")

    def _without_runc(self) -> Finding | None:
        """NVIDIA's runtime ends by running runc or crun, which CRI-O's own packages keep off the path."""
        handlers = self.running["runtimes"] if self.running else {}
        paths = [path for name in ("crun", "runc") if (path := handlers.get(name, {}).get("runtime_path"))]
        settings = files.read_value(runtime_settings.PATH)
        if not paths or any(map(commands.which, ("runc", "crun"))) or any(path in settings for path in paths):
            return None
        remedy = f"Link {paths[0]} into /usr/local/bin."
        return finding("runtime_lacks_gpus", "NVIDIA's runtime finds neither runc nor crun on the path.", remedy=remedy)

    def _ask(self) -> dict[str, Any] | None:
        """Return the table crio.runtime as the daemon has it now. Its socket speaks plain HTTP as well as gRPC."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.settimeout(10)
            connection.sock.connect(self.socket)
            connection.request("GET", "/config")
            text = connection.getresponse().read().decode(errors="replace")
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()
        table = dumps.parse(text).get("crio", {}).get("runtime")
        return {DEFAULT: "", "runtimes": {}} | table if table else None


def _lacking(running: dict[str, Any], as_default: bool | None) -> str:
    if HANDLER not in running["runtimes"]:
        return "it has no nvidia handler"
    return "" if as_default in (None, running[DEFAULT] == HANDLER) else f"its default runtime is {running[DEFAULT]}"


def find(_workload: Workload) -> Crio | None:
    executable = commands.which("crio")
    return Crio(executable) if executable and systemd.unit_file(UNIT) else None
