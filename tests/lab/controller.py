"""Running Ansible against lab hosts, the way a user would from a checkout."""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .host import Host
from .lab import HOST_PYTHON, Lab
from .processes import Process, kill_trees
from .shell import CHECKOUT, LabError, wait_for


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


class Running:
    """A playbook in the background. As a context manager, it leaves no process behind."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log
        self._main = Process.of(process.pid)
        self._orphans: list[Process] = []

    def __enter__(self) -> Running:
        return self

    def __exit__(self, *_error: object) -> None:
        self.kill()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for(self, text: str, seconds: float = 240) -> None:
        self.wait_until(f"the output {text!r}", lambda: text in self.output, seconds)

    def wait_until(self, what: str, happened: Callable[[], bool], seconds: float = 240) -> None:
        try:
            wait_for(what, lambda: self._process.poll() is not None or happened(), seconds)
            if self._process.poll() is not None and not happened():
                raise LabError(f"The playbook ended while the test waited for {what}.")
        except LabError:
            print(self.output)
            raise

    def finish(self, seconds: float = 600) -> Run:
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()
            raise LabError(f"Waited {seconds} s for the playbook to end.") from None
        finally:
            print(self.output)  # pytest shows it when a test fails.
        return Run(status, self.output)

    def kill(self, workers: bool = True) -> None:
        """Send SIGKILL. Workers that are spared go on with their task, until a later call kills them too."""
        if workers:
            # Not by process group: since ansible-core 2.19 each worker leaves it.
            kill_trees([self._main, *self._orphans])
        else:
            self._main.send(signal.SIGSTOP)
            self._orphans += self._main.children()
            self._main.send(signal.SIGKILL)
        self._process.wait()


@dataclass
class Controller:
    lab: Lab
    hosts: Sequence[Host]
    variables: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    folder: Path = CHECKOUT
    host_variables: dict[str, dict[str, Any]] = field(default_factory=dict)

    def inventory(self) -> Path:
        connection = {
            "ansible_user": "root",
            "ansible_python_interpreter": HOST_PYTHON,
            "ansible_ssh_private_key_file": str(self.lab.ssh_key),
            "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
            "ansible_control_path": f"%(directory)s/{self.lab.fingerprint[:8]}-%%h",  # Labs reuse addresses.
        }
        group = {
            "hosts": {
                host.name: {"ansible_host": host.address, **self.host_variables.get(host.name, {})}
                for host in self.hosts
            },
            "vars": {**connection, **self.lab.variables(), **self.variables},
        }
        path = self._new_path("inventory.json")
        path.write_text(json.dumps({"gpu_nodes": group}))
        return path

    def run(self, program: str, *arguments: str, show: bool = False) -> subprocess.CompletedProcess[str]:
        """Run an Ansible program; unless it is shown, both of its streams come back as `stdout`."""
        return subprocess.run(
            self._command(program, *arguments),
            cwd=self.folder,
            env=self._environment(),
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

    def start(self, name: str, *arguments: str, **variables: Any) -> Running:
        log = self._new_path("playbook.log")
        with log.open("ab") as output:
            process = subprocess.Popen(
                self._command("ansible-playbook", name, f"--extra-vars={json.dumps(variables)}", *arguments),
                cwd=self.folder,
                env={**self._environment(), "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        return Running(process, log)

    def module(self, host: Host, name: str, *arguments: str, **options: Any) -> dict[str, Any]:
        """Call one of the collection's modules ad hoc, and return its result."""
        results = self._new_path("results")
        call = (host.name, f"--module-name=baremetal.gpu.{name}", f"--tree={results}")
        done = self.run("ansible", *call, *arguments, *([f"--args={json.dumps(options)}"] if options else []))
        result: dict[str, Any] = json.loads((results / host.name).read_text())
        (results / host.name).unlink()
        print(result.get("msg", ""))
        return {**result, "failed": done.returncode != 0}

    def _command(self, program: str, *arguments: str) -> list[str]:
        return [str(Path(sys.executable).parent / program), f"--inventory={self.inventory()}", *arguments]

    def _environment(self) -> dict[str, str]:
        return {**os.environ, "NO_PROXY": "*", **self.environment}

    def _new_path(self, name: str) -> Path:
        """Runs may be simultaneous, so they share no file."""
        return self.lab.folder / f"{secrets.token_hex(4)}-{name}"
