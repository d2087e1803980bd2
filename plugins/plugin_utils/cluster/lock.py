"""A lock for the Operator's release, so that the slices of one AWX job make one release between them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...module_utils.basics.findings import Refusal
from .api import Cluster, Conflict
from .ledger import FOLDER

NAME = "baremetal-gpu-helm-lock"
FORMAT = "1"


@contextmanager
def held(cluster: Cluster, holder: str, seconds: int) -> Iterator[None]:
    """Wait for the lock. Its holder may have died, so it is taken over after `seconds`."""
    deadline = time.monotonic() + 2 * seconds
    while True:
        data = {"format": FORMAT, "holder": holder, "expires": str(int(time.time()) + seconds)}
        with suppress(Conflict):
            ours = cluster.create(FOLDER, {"metadata": {"name": NAME}, "data": data})
            break
        theirs = cluster.get(f"{FOLDER}/{NAME}")
        if theirs and int(theirs["data"]["expires"]) < time.time():
            _release(cluster, theirs["metadata"]["uid"])
        elif theirs and time.monotonic() > deadline:
            raise Refusal("helm_failed", f"{theirs['data']['holder']} holds the lock kube-system/{NAME}.")
        time.sleep(1)
    try:
        yield
    finally:
        _release(cluster, ours["metadata"]["uid"])


def _release(cluster: Cluster, uid: str) -> None:
    with suppress(Conflict):
        cluster.delete(f"{FOLDER}/{NAME}", {"preconditions": {"uid": uid}})
