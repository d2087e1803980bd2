"""A lab that outlives one process, as Molecule needs: made by its create step, removed by its destroy step."""

from __future__ import annotations

import json
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

import yaml

from . import engine, engines
from .cluster import Cluster
from .host import Host
from .lab import HOST_PYTHON, Lab
from .slurm import Slurm


@dataclass
class Scenario:
    lab: Lab
    hosts: dict[str, Host]
    cluster: Cluster | None
    slurm: Slurm | None


def create() -> None:
    """Boot the scenario's platforms. Each is named SCENARIO-HOST, and `env` says what it is."""
    destroy()
    lab = Lab(_name(), _folder())
    listed = yaml.safe_load(Path(os.environ["MOLECULE_FILE"]).read_text())["platforms"]
    platforms = {platform["name"].removeprefix(f"{_name()}-"): platform["env"] for platform in listed}
    first = next((name for name, settings in platforms.items() if settings.get("CONTROL_PLANE")), None)
    cluster = Cluster(lab, one_node=platforms[first]["GPUS"], name=first) if first else None
    hosts = {}
    for name, settings in platforms.items():
        if cluster and name == first:
            hosts[name] = cluster.control_plane
        elif settings.get("KUBELET"):
            cluster = cluster or Cluster(lab)
            hosts[name] = cluster.add_node(
                name, settings["GPUS"], nouveau=False, distribution=settings.get("DISTRIBUTION", "")
            )
        elif engine_name := settings.get("ENGINE"):
            add = {"docker": engines.add_docker_host, "podman": engines.add_podman_host}[engine_name]
            hosts[name] = add(lab, name, settings["GPUS"], nouveau=False).host
        else:
            hosts[name] = lab.add_host(name, settings["GPUS"], system=settings.get("SYSTEM", "ubuntu-24.04"))
    members = [host for name, host in hosts.items() if platforms[name].get("SLURM")]
    slurm = Slurm(lab, members) if members else None
    variables = {"ansible_python_interpreter": HOST_PYTHON, **lab.variables()}
    (_folder() / "inventory/lab.json").write_text(json.dumps({"all": {"vars": variables}}))
    (_folder() / "lab.pickle").write_bytes(pickle.dumps(Scenario(lab, hosts, cluster, slurm)))


def attach() -> Scenario:
    """Return the running scenario, for its verifier."""
    scenario: Scenario = pickle.loads((_folder() / "lab.pickle").read_bytes())
    return scenario


def destroy() -> None:
    engine.remove_labelled(f"{engine.LABEL}={_name()}")
    for key in _folder().glob("ssh-key*"):
        key.unlink()


def _name() -> str:
    return f"gpulab-{os.environ['MOLECULE_SCENARIO_NAME']}"


def _folder() -> Path:
    return Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])
