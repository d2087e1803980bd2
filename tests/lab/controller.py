"""Running Ansible against lab hosts, the way a user would from a checkout."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .host import Host
from .lab import Lab
from .shell import CHECKOUT


@dataclass(frozen=True)
class Run:
    status: int
    output: str

    @property
    def changes(self) -> int:
        return sum(map(int, re.findall(r"^\S+ +: ok=\d+ +changed=(\d+)", self.output, re.MULTILINE)))

    @property
    def codes(self) -> set[str]:
        """The codes that the run printed, less the warnings that depend on today's date or the lab's containerd."""
        return set(re.findall(r"(\w+) \((?:configuration|hardware|reboot)\)", self.output)) - {
            "operator_unsupported",
            "branch_ended",
        }

    def row(self, host: Host) -> list[str]:
        """Return the cells of the host's line in the summary table."""
        table = self.output[self.output.index("\nHOST  ") :]
        return next(re.split(r"  +", line) for line in table.splitlines() if line.startswith(f"{host.name}  "))

    def __repr__(self) -> str:
        return f"exit status {self.status}"


@dataclass
class Controller:
    lab: Lab
    hosts: Sequence[Host]
    variables: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    folder: Path = CHECKOUT

    def inventory(self) -> Path:
        connection = {
            "ansible_user": "root",
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_private_key_file": str(self.lab.ssh_key),
            "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
            "ansible_control_path": f"%(directory)s/{self.lab.fingerprint[:8]}-%%h",  # Labs reuse addresses.
        }
        group = {
            "hosts": {host.name: {"ansible_host": host.address} for host in self.hosts},
            "vars": {**connection, **self.lab.variables(), **self.variables},
        }
        path = self.lab.folder / "inventory.json"
        path.write_text(json.dumps({"gpu_nodes": group}))
        return path

    def run(self, program: str, *arguments: str, show: bool = False) -> subprocess.CompletedProcess[str]:
        """Run an Ansible program; unless it is shown, both of its streams come back as `stdout`."""
        programs = Path(sys.executable).parent
        environment: Mapping[str, str] = {**os.environ, "NO_PROXY": "*", **self.environment}
        return subprocess.run(
            [programs / program, f"--inventory={self.inventory()}", *arguments],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=None if show else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def playbook(self, name: str, *arguments: str, **variables: Any) -> Run:
        done = self.run("ansible-playbook", name, f"--extra-vars={json.dumps(variables)}", *arguments)
        print(done.stdout)  # pytest shows it when a test fails.
        return Run(done.returncode, done.stdout)

    def module(self, host: Host, name: str, *arguments: str, **options: Any) -> dict[str, Any]:
        """Call one of the collection's modules ad hoc, and return its result."""
        results = self.lab.folder / "results"
        call = (host.name, f"--module-name=baremetal.gpu.{name}", f"--tree={results}")
        done = self.run("ansible", *call, *arguments, *([f"--args={json.dumps(options)}"] if options else []))
        result: dict[str, Any] = json.loads((results / host.name).read_text())
        (results / host.name).unlink()
        print(result.get("msg", ""))
        return {**result, "failed": done.returncode != 0}
