"""The Docker daemon: how it is started, what it answers, and whether a restart would hurt."""

from __future__ import annotations

import json
import os
import re
import socket
from functools import cached_property
from typing import Any

from ..basics import commands, systemd
from ..basics.files import read_value
from ..basics.findings import some
from ..containerd import daemon
from ..host import workload as workloads
from ..host.workload import Workload
from ..toolkit import cdi
from .daemon_json import Settings

UNIT, SOCKET_UNIT = "docker.service", "docker.socket"
CLIENTS = ("docker", "docker-compose", "docker-buildx")
OWN_NETWORKS = ("bridge", "host", "none")
FAILURE = re.compile(r"level=(error|fatal)|^(failed to|unable to) ")
# A clash between a flag and a key is reported with both values.
VALUES = re.compile(r": \(from flag: .*?\)(?=, [\w-]+: \(from flag|\W*$)")


class Daemon:
    def __init__(self) -> None:
        self.service = daemon.observe(UNIT)
        # In a stopped unit's command, variables are not filled in.
        self.command = [word for word in self.service.command if not word.startswith("$")]
        self.path = commands.option(self.command, "--config-file") or "/etc/docker/daemon.json"
        self.hosts = self.flag("-H", "--host")

    def flag(self, *names: str) -> list[str]:
        """Return each value that the command line gives this flag; for a bare one, the next word."""
        words = [part for word in self.command for part in (word.split("=", 1) if word.startswith("-") else [word])]
        return [value for name, value in zip(words, [*words[1:], ""]) if name in names]

    @cached_property
    def program(self) -> str:
        return self.command[0] if os.path.basename(self.command[0]) == "dockerd" else "dockerd"

    @cached_property
    def socket(self) -> str:
        hosts = self.hosts or ["unix://"]
        if any(each.startswith("fd://") for each in hosts):
            listed = commands.run(["systemctl", "show", "--value", "--property=Listen", SOCKET_UNIT]).stdout
            hosts = [*hosts, *(f"unix://{path}" for path in re.findall(r"^(/.*) \(Stream\)", listed, re.MULTILINE))]
        return next((each[7:] or "/run/docker.sock" for each in hosts if each.startswith("unix://")), "")

    def is_active(self) -> bool:
        return systemd.show(UNIT, "ActiveState")["ActiveState"] in ("active", "reloading")

    def info(self) -> dict[str, Any] | None:
        """Return None unless it runs and answers. A request to a stopped daemon's socket would start it."""
        return self._ask("/info") if self.is_active() else None

    def complaint(self) -> str:
        """Its other lines can hold the whole configuration."""
        said = next((line for line in reversed(systemd.log(UNIT)) if FAILURE.search(line)), "no error")
        return without_values(said)

    def check(self, text: str | None) -> str:
        """Return why it would not start with this file and its own flags."""
        with commands.capture() as scratch:  # In memory, since the text can hold secrets.
            scratch.write((text or "").encode(errors="surrogateescape"))
            flags = self.command[1:] if self.program == self.command[0] else []
            trial = ["--validate", f"--config-file=/proc/{os.getpid()}/fd/{scratch.fileno()}"]
            result = commands.run([self.program, *flags, *trial])
        said = re.sub(r"/proc/\d+/fd/\d+", lambda _found: self.path, result.stderr.strip())
        return "" if result.ok else without_values(said) or f"dockerd {result.ending}"

    def harm_of_restart(self, workload: Workload, settings: Settings) -> str:
        """Say how a restart would hurt even with live-restore, which keeps only the containers' processes."""
        info, containers = self.info(), self._ask("/containers/json")
        if not info or containers is None:
            return "it does not say which containers it runs"
        if is_in_swarm(info):
            return "it is in a swarm, where containers do not outlive a restart"
        if change := _unapplied(info, settings):
            return f"a restart would also apply the new {change} in {self.path}"
        if clients := [folder.name for folder, name in workloads.processes() if name in CLIENTS]:
            return f"a restart would cut off the docker command with pid {some(clients)}"
        if not containers:
            return ""
        if loss := self._loss(info):
            return f"{loss}, so a restart would stop {some(map(_name, containers))}"
        if not (workload.gpu_jobs or workload.other_jobs or workload.pod_sandboxes):
            return ""  # All are excused, and outlive it.
        if units := [each for each in self.service.dependents if each != SOCKET_UNIT and _runs(each)]:
            return f"restarting it would also restart {some(units)}"
        cgroups = "\n".join(read_value(f"/proc/{workload.details[job].pid}/cgroup") for job in workload.gpu_jobs)
        return next(filter(None, (self._disturbance(each, cgroups) for each in containers)), "")

    def _loss(self, info: dict[str, Any]) -> str:
        if self.service.kill_mode not in ("process", "none"):
            return f"{UNIT} has KillMode={self.service.kill_mode}"
        if self.flag("--live-restore") and not info.get("LiveRestoreEnabled"):
            return "a flag keeps live-restore off"
        running, installed = info["ServerVersion"], cdi.release_of(self.program) or "?"
        if running.split(".")[:2] != installed.split(".")[:2]:
            return f"Docker {running} runs and {installed} is installed"
        return ""

    def _disturbance(self, container: dict[str, Any], gpu_cgroups: str) -> str:
        name, details = _name(container), self._ask(f"/containers/{container['Id']}/json") or {}
        if container["Id"] in gpu_cgroups:
            return f"container {name} runs a GPU job"
        if details.get("ExecIDs") or details.get("Config", {}).get("StdinOnce"):
            return f"a restart would cut a session in container {name}"
        # The daemon itself forwards ports, and answers the name look-ups of a user's network.
        networks = (container.get("NetworkSettings") or {}).get("Networks") or {}
        if any(each.get("PublicPort") for each in container.get("Ports") or []) or networks.keys() - set(OWN_NETWORKS):
            return f"a restart would interrupt the network of container {name}"
        return ""

    def _ask(self, path: str) -> Any:
        """With HTTP/1.0 the answer is not chunked. It spares each run the import of an HTTP library."""
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
                connection.settimeout(20)
                connection.connect(self.socket)
                connection.sendall(f"GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n".encode())
                head, _blank, body = stream.read().partition(b"\r\n\r\n")
            return json.loads(body) if head.split()[1:2] == [b"200"] else None
        except (OSError, ValueError):
            return None


def is_in_swarm(info: dict[str, Any]) -> bool:
    return (info.get("Swarm") or {}).get("LocalNodeState", "inactive") not in ("", "inactive")


def without_values(message: str) -> str:
    return VALUES.sub("", message)


def _unapplied(info: dict[str, Any], settings: Settings) -> str:
    """Name a setting that someone has edited and not yet applied, and that would hide the containers."""
    root, driver = settings.get("data-root"), settings.get("storage-driver")
    if root and not f"{os.path.realpath(info['DockerRootDir'])}/".startswith(f"{os.path.realpath(root)}/"):
        return "data-root"
    return "storage-driver" if driver and driver != info["Driver"] else ""


def _name(container: dict[str, Any]) -> str:
    return repr((container.get("Names") or [container["Id"][:12]])[0].lstrip("/"))


def _runs(unit: str) -> bool:
    return systemd.show(unit, "ActiveState")["ActiveState"] not in ("inactive", "failed")
