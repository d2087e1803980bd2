"""What the stand-ins of the Kubernetes distributions share: real programs under the names and paths of theirs."""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

PROGRAMS = Path("/opt/lab/containerd")
KUBELET = Path("/etc/lab/kubelet-command")
POD_IMAGE = "lab.invalid/pod:1"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
PARENT_DEATH_SIGNAL = 1


def place(source: str | Path, target: Path) -> Path:
    """Show a file or folder at another path, as /proc/PID/exe then does too."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        target.mkdir() if os.path.isdir(source) else target.touch()
    if not os.path.samefile(source, target):
        subprocess.run(["mount", "--bind", source, target], check=True)
    return target


def unpack(folder: Path) -> Path:
    for name in ("containerd-shim-runc-v2", "ctr", "containerd"):
        place(PROGRAMS / name, folder / name)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    return folder / "containerd"


def image_store(name: str, target: Path) -> Path:
    """Snapshots cannot lie on a lab host's own overlay, so they go to its volume."""
    Path("/var/lib/containerd", name).mkdir(exist_ok=True)
    return place(f"/var/lib/containerd/{name}", target)


def kubelet(target: Path) -> list[str]:
    """Put the kubelet at this path, and return its arguments. Without a cluster, it is a program that only waits."""
    words = KUBELET.read_text().split() or [os.path.realpath(sys.executable), "-cimport signal; signal.pause()"]
    place(words[0], target)
    return words[1:]


def start(argv: list[str], log: IO[bytes] | None = None, at_parents_death: int = 0) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    return subprocess.Popen(
        argv,
        stdout=log,
        stderr=log,
        env=environment,
        preexec_fn=lambda: ctypes.CDLL(None).prctl(PARENT_DEATH_SIGNAL, at_parents_death or signal.SIGKILL),
    )


def await_containerd(process: subprocess.Popen[bytes], address: str) -> None:
    ask = [str(PROGRAMS / "ctr"), f"--address={address}", "--connect-timeout=1s", "version"]
    while subprocess.run(ask, capture_output=True, check=False).returncode:
        if process.poll() is not None:
            sys.exit(f'level=error msg="containerd exited: exit status {process.returncode}"')
        time.sleep(0.2)


def notify() -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(b"READY=1", os.environ.pop("NOTIFY_SOCKET"))
