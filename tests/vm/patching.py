"""A guest that takes its distribution's security updates, which bring kernel B."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from lab.controller import Run

from . import guest, images


@dataclass(frozen=True)
class Patched:
    host: guest.Guest
    run: Run
    booted: list[str]
    """The kernels that GRUB started during the rollout."""
    rollout_state: str


@contextmanager
def patched(files: Mapping[str, str]) -> Iterator[Patched]:
    with images.with_driver(images.gpu_host()).scratch() as tree:
        tree.write(files)
        with guest.booted(tree) as host:
            seen = len(host.serial())
            ansible = host.ansible(nvidia_containerd_enabled=False)
            run = ansible.playbook("rollout.yml", gpu_node_pool_os_updates="security")
            state = json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json"))["pool"]["rollout"]["state"]
            yield Patched(host, run, re.findall(r"Loading Linux (\S+)", host.serial()[seen:]), state)
