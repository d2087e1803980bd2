"""A booted virtual machine with one GPU, reached over SSH."""

from __future__ import annotations

import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from lab.controller import Controller
from lab.shell import LabError, wait_for

from . import disk, gpu, qemu
from .images import DKMS_KEY, NOUVEAU_KEY
from .tree import Image, Tree, writing

BOOT_SECONDS = 900
BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(frozen=True)
class Guest:
    machine: qemu.Machine
    folder: Path
    port: int
    fingerprint: str
    name: str = "gpu-01"
    address: str = "127.0.0.1"

    @property
    def ssh_key(self) -> Path:
        return self.folder / "ssh-key"

    def run(self, script: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        argv = ["ssh", *self._ssh_options(), "-i", str(self.ssh_key), "-p", str(self.port), f"root@{self.address}"]
        return subprocess.run([*argv, f"set -e; {script}"], input=stdin, capture_output=True, check=False)

    def sh(self, script: str, stdin: bytes = b"") -> str:
        done = self.run(script, stdin)
        if done.returncode:
            raise LabError(f"{script} exited {done.returncode}:\n{(done.stdout + done.stderr).decode()[-4000:]}")
        return done.stdout.decode().strip()

    def succeeds(self, script: str) -> bool:
        return self.run(script).returncode == 0

    def write(self, files: Mapping[str, str | bytes]) -> None:
        for path, content in files.items():
            self.sh(*writing(path, content))

    def serial(self) -> str:
        return self.machine.serial()

    def kernel(self) -> str:
        return self.sh("uname -r")

    def boot_id(self) -> str:
        return self.sh(f"cat {BOOT_ID}")

    def loaded_driver(self) -> str:
        return self.sh("cat /sys/module/nvidia/version 2>/dev/null || true")

    def bound_driver(self) -> str:
        return self.sh(f"readlink /sys/bus/pci/devices/{gpu.ADDRESS}/driver || true").rpartition("/")[2]

    def wait_until_booted(self, after: str = "none") -> None:
        """Wait until a boot whose id is not `after` has started its services."""
        script = f"grep -qv {after} {BOOT_ID}; systemctl is-system-running --wait || true"

        def is_up() -> bool:
            if self.machine.process.poll() is not None:
                raise LabError("QEMU has ended.")
            return self.run(script).stdout.strip() in (b"running", b"degraded")

        wait_for("the virtual machine to boot", is_up, BOOT_SECONDS)

    def reboot(self) -> None:
        before = self.boot_id()
        self.run("systemctl reboot")
        self.wait_until_booted(after=before)

    def ansible(self, **variables: Any) -> Controller:
        # To a controller, this is both the lab and its one host.
        return Controller(cast(Any, self), [cast(Any, self)], variables)

    def variables(self) -> Mapping[str, Any]:
        """Return the variables that reach the guest, and point the collection at the repositories on its disk."""
        return {
            "ansible_port": self.port,
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_args": shlex.join(self._ssh_options()),
            "ansible_timeout": 60,
            "nvidia_driver_repository": "file:///srv/mirror/cuda",
            "nvidia_driver_key_fingerprint": self.fingerprint,
            "nvidia_toolkit_repository": "file:///srv/mirror/libnvidia-container",
            "nvidia_toolkit_key_fingerprint": self.fingerprint,
        }

    def driver_options(self) -> Mapping[str, str]:
        """Return the same for a direct call of the nvidia_driver module."""
        return {"repository": "file:///srv/mirror/cuda", "key_fingerprint": self.fingerprint}

    def _ssh_options(self) -> list[str]:
        settings = (
            f"ControlPath={self.folder}/ssh ControlMaster=auto ControlPersist=10m BatchMode=yes IdentitiesOnly=yes "
            "StrictHostKeyChecking=no UserKnownHostsFile=/dev/null LogLevel=ERROR ConnectTimeout=30 "
            "ServerAliveInterval=10 ServerAliveCountMax=12"
        )
        return ["-F", "/dev/null", *(word for setting in settings.split() for word in ("-o", setting))]


def panics_on(kernel: str) -> dict[str, str]:
    """Return files that end init in every initramfs that is built for this kernel from then on."""
    hook = f'#!/bin/sh\n[ "$version" != {kernel} ] || echo "exit 1" >"$DESTDIR/conf/conf.d/panic"\n'
    return {"/etc/initramfs-tools/hooks/panic": hook}


def gpus_fail_on(kernel: str) -> dict[str, str]:
    """Return files that make the nvidia module find no GPU on this kernel."""
    return {"/etc/modprobe.d/lab-fault.conf": f"options nvidia fails_on={kernel}\n"}


@contextmanager
def booted(
    root: Image | Tree,
    mok: Sequence[str] = (DKMS_KEY, NOUVEAU_KEY),
    db: Sequence[str] = (),
    secure_boot: bool = True,
    firmware: Sequence[str | Path] = (),
) -> Iterator[Guest]:
    """Boot a copy of the root file system.

    `mok` and `db` are certificates in it, which the firmware will hold. `firmware` has more options of virt-fw-vars.
    """
    if isinstance(root, Image):
        with root.scratch() as tree, booted(tree, mok, db, secure_boot, firmware) as guest:
            yield guest
        return
    with tempfile.TemporaryDirectory(prefix="gpuvm-") as scratch, gpu.serving() as (proxy, device):
        folder, port = Path(scratch), _free_port()
        enrolled = [[_copy(root, path, folder / path.replace("/", "_")) for path in paths] for paths in (mok, db)]
        variables = qemu.make_variables(folder / "variables.fd", enrolled[0], enrolled[1], secure_boot, firmware)
        network = ["-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"]
        network += ["-device", "virtio-net-pci,netdev=net,romfile="]
        with qemu.running(
            disk.make(root, folder / "disk.raw"), variables, *network, *device, sockets=[proxy]
        ) as machine:
            guest = Guest(machine, folder, port, root.sh("cat /srv/fingerprint || true"))
            _copy(root, "/usr/lib/lab/keys/ssh", guest.ssh_key).chmod(0o600)
            try:
                guest.wait_until_booted()
                yield guest
            finally:
                print(machine.serial()[-6000:])  # pytest shows it when a test fails.


def _copy(tree: Tree, path: str, target: Path) -> Path:
    target.write_bytes(tree.read(path))
    return target


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
