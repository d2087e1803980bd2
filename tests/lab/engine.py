"""A Docker engine: the user's if one answers, otherwise a private one for as long as it is needed."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import tools
from .shell import AS_ROOT, CACHE, LabError, run, say, wait_for

LABEL = "baremetal.gpu/lab"


def docker(*argv: str | Path, stdin: str | None = None) -> str:
    return run("docker", *argv, stdin=stdin).stdout.strip()


def answers() -> bool:
    return bool(shutil.which("docker")) and run("docker", "version", check=False).returncode == 0


@contextmanager
def running() -> Iterator[None]:
    """Make `docker` work in this process and its children."""
    if answers():
        yield
        return
    root = tools.debian_packages("docker", *_engine_packages())
    before = dict(os.environ)
    # Socket paths are limited to 108 bytes, so they cannot live in the cache.
    sockets = Path(tempfile.mkdtemp(prefix="gpulab-", dir="/tmp"))
    os.environ["DOCKER_HOST"] = f"unix://{sockets}/docker.sock"
    os.environ["PATH"] += f":{root}/usr/bin"
    say("starting a private Docker engine")
    daemon = _start_daemon(root, sockets)
    try:
        wait_for("the Docker engine", lambda: daemon.poll() is not None or answers(), 60)
        if daemon.poll() is not None:
            raise LabError(f"dockerd did not start; is another lab running?\n{(CACHE / 'dockerd.log').read_text()}")
        remove_labelled(LABEL)  # A killed lab leaves hosts that restart with the engine.
        yield
    finally:
        daemon.terminate()
        daemon.wait()
        run(*AS_ROOT, "umount", sockets / "exec/netns/default", check=False)
        run(*AS_ROOT, "rm", "-rf", sockets, check=False)
        os.environ.clear()
        os.environ.update(before)


def remove_labelled(label: str) -> None:
    """Remove the containers and networks that carry a label, given as NAME or NAME=VALUE."""
    if containers := docker("ps", "--all", "--quiet", "--filter", f"label={label}").split():
        docker("rm", "--force", "--volumes", *containers)
    if networks := docker("network", "ls", "--quiet", "--filter", f"label={label}").split():
        docker("network", "rm", *networks)


def _engine_packages() -> list[str]:
    # From Debian 13 the client is a package of its own.
    has_client_package = run("apt-cache", "show", "docker-cli", check=False).stdout
    return ["docker.io", "docker-cli"] if has_client_package else ["docker.io"]


def _start_daemon(root: Path, sockets: Path) -> subprocess.Popen[bytes]:
    (sockets / "daemon.json").write_text("{}")
    argv = [
        *AS_ROOT,
        *tools.environment_for(root),
        "dockerd",
        f"--config-file={sockets}/daemon.json",
        f"--data-root={CACHE}/docker-data",
        f"--exec-root={sockets}/exec",
        f"--pidfile={CACHE}/dockerd.pid",
        f"--host=unix://{sockets}/docker.sock",
        f"--group={os.getgid()}",
        # The machine's firewall and routing stay untouched.
        "--bridge=none",
        "--iptables=false",
        "--ip-forward=false",
        "--ip-masq=false",
    ]
    with (CACHE / "dockerd.log").open("wb") as log:
        # Its own process group keeps Ctrl-C from stopping it before the hosts are removed.
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0)
