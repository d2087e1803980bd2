"""Checks that hold over a stretch of a test."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .cluster import Cluster
from .host import Host


def cordoned(cluster: Cluster) -> set[str]:
    return {each["metadata"]["name"] for each in cluster.get("nodes")["items"] if each["spec"].get("unschedulable")}


def leftovers(cluster: Cluster) -> list[str]:
    """Name each slot and each cordon that the collection holds."""
    stored = cluster.get("configmaps", "--namespace=kube-system", "--field-selector=metadata.name=baremetal-gpu-slots")
    ledgers = [json.loads(text) for each in stored["items"] for text in each.get("data", {}).values()]
    nodes = [each["metadata"] for each in cluster.get("nodes")["items"]]
    return [
        *(f"slot {name}" for ledger in ledgers for name in ledger["slots"]),
        *(f"cordon {node['name']}" for node in nodes if "baremetal.gpu/cordon" in node.get("annotations", {})),
    ]


@contextmanager
def rebooting(hosts: Sequence[Host], **expected: int) -> Iterator[None]:
    """Fail unless each host reboots as often as is said, and the others never."""
    before = {host.name: host.boots() for host in hosts}
    yield
    counted = {host.name: host.boots() - before[host.name] for host in hosts}
    if counted != dict.fromkeys(before, 0) | expected:
        raise AssertionError(f"Reboots were {counted}, not {expected}.")


@contextmanager
def cordons(cluster: Cluster) -> Iterator[list[set[str]]]:
    """Note each change of the set of cordoned nodes."""
    stop, seen = threading.Event(), [cordoned(cluster)]

    def watch() -> None:
        while not stop.wait(1):
            if (now := cordoned(cluster)) != seen[-1]:
                seen.append(now)

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield seen
        finally:
            stop.set()
    watcher.result()


def hook(folder: Path, name: str, *tasks: dict[str, Any]) -> dict[str, str]:
    """Write a file of tasks, and return the variable that names it."""
    (path := folder / f"{name}.json").write_text(json.dumps(tasks))
    return {f"gpu_maintenance_{name}_tasks": str(path)}
