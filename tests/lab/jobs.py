"""Jobs that keep their own record on the host, and end when a test lets them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .cluster import Cluster, node_name
from .host import Host
from .shell import wait_for

FOLDER = "/var/jobs"


@dataclass(frozen=True)
class Job:
    name: str
    host: Host

    def script(self, on_sigterm: str = "exit 1") -> str:
        log = f"{FOLDER}/{self.name}"
        return (
            f"trap 'echo sigterm >>{log}; {on_sigterm}' TERM; mkdir -p {FOLDER}; echo started >>{log}; "
            f"until [ -e {log}.end ]; do sleep 1; done; echo finished >>{log}"
        )

    def as_pod(self, cluster: Cluster, on_sigterm: str = "exit 1", **options: Any) -> Job:
        cluster.start_pod(
            self.name, self.script(on_sigterm), host_folder=FOLDER, nodeName=node_name(self.host), **options
        )
        wait_for(f"job {self.name} to start", self.record)
        return self

    def record(self) -> list[str]:
        return self.host.sh(f"cat {FOLDER}/{self.name} 2>/dev/null || true").split()

    def let_end(self) -> None:
        self.host.sh(f"touch {FOLDER}/{self.name}.end")
