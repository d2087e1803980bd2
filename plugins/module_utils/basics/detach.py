"""Work that outlives the module that began it."""

from __future__ import annotations

import os
from collections.abc import Callable


def detach(work: Callable[[], None]) -> None:
    """Ansible deletes the module's archive when the caller exits, so the work can import nothing from it."""
    ready, tell = os.pipe()
    if os.fork():
        os.close(tell)
        os.read(ready, 1)  # Until the child has left the session, a closing terminal would take it along.
        os.close(ready)
        return
    try:
        os.setsid()
        os.chdir("/")
        drop_streams()
        os.close(tell)
        work()
    finally:
        os._exit(0)


def drop_streams() -> None:
    """Ansible waits for as long as any process has the module's output open."""
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


def close_all_but(kept: int) -> None:
    """A forked process shares its parent's locks for as long as it has their descriptors."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor != kept:
            os.closerange(descriptor, descriptor + 1)  # Unlike close, it overlooks the listing's own.
