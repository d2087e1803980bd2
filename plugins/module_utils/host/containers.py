"""What a user calls a container: its name, and the systemd unit that runs it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from ..basics import commands
from .processes import Process

CLIENTS = ("docker", "podman", "nerdctl")
# The cgroup of a container's monitor says nothing about that one container.
ENGINE_UNIT = re.compile(r"(containerd|crio|docker|podman|snap\.docker\.dockerd)\.service|libpod-.*")


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    unit: str


def behind(monitor: Process) -> Container:
    """Describe the container that a shim, conmon or the like looks after."""
    identifier = commands.option(monitor.arguments, "-id", "--cid", "-c") or ""
    if not re.fullmatch(r"[\w.-]+", identifier):
        identifier = ""
    if monitor.name == "conmon":
        name = commands.option(monitor.arguments, "--name", "-n") or ""
    else:
        name = _docker_name(monitor, identifier) if "moby" in monitor.arguments else identifier
    own_unit = "" if ENGINE_UNIT.fullmatch(monitor.unit) or monitor.name == "containerd-shim" else monitor.unit
    return Container(identifier, name, _unit_of_client(monitor, name) or own_unit)


def _docker_name(shim: Process, identifier: str) -> str:
    # Asking Docker would start a dockerd that someone stopped. A shim works in its container's bundle, whose
    # mounts say where Docker keeps its own data.
    bundle = shim.table.read_in_time(f"{shim.folder}/cwd/config.json")
    folder = re.search(rf'"(/[^"]*/containers/{re.escape(identifier)})/', bundle)
    try:
        return str(json.loads(shim.table.read_in_time(f"{folder[1]}/config.v2.json"))["Name"])[1:] if folder else ""
    except (ValueError, KeyError, TypeError):
        return ""


def _unit_of_client(monitor: Process, name: str) -> str:
    """The engine starts the container in a cgroup of its own. The unit holds only the client that waits for it."""
    for client in monitor.table.processes.values():
        if name and client.name in CLIENTS and client.unit.endswith(".service"):
            words = client.arguments
            if ("run" in words and commands.option(words, "--name") == name) or (
                "start" in words and words[-1] == name
            ):
                return client.unit
    return ""
