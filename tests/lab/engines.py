"""Lab hosts that run Debian's real Docker or Podman."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any

from .containerd import POD_IMAGE
from .engine_image import engine_image
from .host import GUEST, Host
from .lab import Lab

DAEMON_JSON = "/etc/docker/daemon.json"
# A lab host may not change the machine's firewall or load its modules.
DOCKER_SETTINGS = '{\n    "bridge": "none",\n    "iptables": false,\n    "log-opts": {"max-size": "10m"}\n}\n'
PODMAN_SETTINGS = """\
[containers]
default_sysctls = []
default_ulimits = []
keyring = false
[engine]
runtime = "runc"
"""
GPU_OPTIONS = {
    "gpus": "--gpus all",
    "runtime": "--runtime=nvidia --env NVIDIA_VISIBLE_DEVICES=all",
    "cdi": "--device nvidia.com/gpu=all",
}


@dataclass
class Engine:
    host: Host
    program: str

    def start(self, name: str, options: str = "") -> int:
        """Start a container that runs until it is removed, and return its process id."""
        self.host.sh(f"{self.program} run --detach --network=none --name={name} {options} {POD_IMAGE}")
        return self.pid(name)

    def pid(self, name: str) -> int:
        """Return 0 for a container that has stopped."""
        return int(self.host.sh(f"{self.program} inspect --format '{{{{.State.Pid}}}}' {name}"))

    def remove(self, name: str) -> None:
        self.host.sh(f"{self.program} kill {name} || true; {self.program} rm --force {name}")

    def gpus_seen(self, way: str = "cdi") -> int:
        """Count the GPUs of a new container that asks in one of the ways of GPU_OPTIONS; 0 if it does not start."""
        inside = shlex.quote("nvidia-smi -L >/dev/null && ls /dev/nvidia[0-9]*")
        run = f"{self.program} run --rm --network=none {GPU_OPTIONS[way]} {POD_IMAGE} sh -c {inside}"
        return len(self.host.sh(f"{run} || true").split())


def add_docker_host(lab: Lab, name: str, profile: str = "h100", **options: Any) -> Engine:
    """Boot a host whose Docker runs, over the host's containerd. The options are those of `Lab.add_host`."""
    host = _add(lab, name, profile, "/var/lib/docker", "podman", options)
    host.write({DAEMON_JSON: DOCKER_SETTINGS})
    host.sh("systemctl enable --now docker.socket docker.service")
    return _with_image(Engine(host, "docker"))


def add_podman_host(lab: Lab, name: str, profile: str = "h100", **options: Any) -> Engine:
    """Boot a host that has Podman, and neither Docker nor containerd."""
    host = _add(lab, name, profile, "/var/lib/containers", "docker.io docker-cli containerd", options)
    host.write({"/etc/containers/containers.conf": PODMAN_SETTINGS})
    return _with_image(Engine(host, "podman"))


def _add(lab: Lab, name: str, profile: str, store: str, unwanted: str, options: dict[str, Any]) -> Host:
    host = lab.add_host(name, profile, image=engine_image(), mounts=[f"--volume={store}"], **options)
    host.sh(f"dpkg --purge {unwanted}")
    return host


def _with_image(engine: Engine) -> Engine:
    engine.host.sh(f"{GUEST}/run pod_image {POD_IMAGE} | {engine.program} load")
    return engine
