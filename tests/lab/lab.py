"""A private network with a package mirror and GPU hosts on it."""

from __future__ import annotations

import ipaddress
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import containerd, engine, libcuda, profiles
from .engine import LABEL, docker
from .guest.packages.parts import CUDA_FOLDER
from .host import GUEST, Host
from .image import host_image
from .shell import LAB, LabError, run, wait_for

ENABLED_UNITS = "/etc/systemd/system/multi-user.target.wants"
OTHER_PYTHON = os.environ.get("LAB_PYTHON")
HOST_PYTHON = f"{OTHER_PYTHON or '/usr'}/bin/python3"


class Lab:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.image = host_image()
        self._addresses = iter([str(address) for address in self._create_network().hosts()][1:])
        self.ssh_key = folder / "ssh-key"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.ssh_key)
        self.mirror = f"{name}-mirror"
        mirror_address = next(self._addresses)
        self.mirror_url = f"http://{mirror_address}"
        docker(
            "run", "--detach", *self._options("mirror", mirror_address), self.image, f"{GUEST}/run", "mirror", "serve"
        )
        ask = ("docker", "exec", self.mirror, "busybox", "wget", "-qO-", "http://127.0.0.1/fingerprint")
        self.fingerprint = wait_for("the package mirror", lambda: run(*ask, check=False).stdout)

    def add_host(
        self,
        name: str,
        profile: str = "h100",
        *,
        system: str = "ubuntu-24.04",
        nouveau: bool = True,
        with_containerd: bool = True,
        mounts: Sequence[str] = (),
        image: str = "",
    ) -> Host:
        """Boot a host that has no NVIDIA software."""
        host = Host(name, f"{self.name}-{name}", next(self._addresses), profiles.machine(profile, nouveau))
        host.machine.gpus = [profiles.individual(gpu, name) for gpu in host.machine.gpus]
        files = {
            "/usr/lib/os-release": profiles.SYSTEMS[system],
            "/root/.ssh/authorized_keys": self.ssh_key.with_suffix(".pub").read_text(),
            **self._package_sources(system),
        }
        mounts = [*mounts, f"--volume={libcuda.folder()}:{CUDA_FOLDER}:ro"]
        if OTHER_PYTHON:  # At its own path, where it looks for its libraries.
            mounts = [*mounts, f"--volume={OTHER_PYTHON}:{OTHER_PYTHON}:ro"]
        if with_containerd:
            files["/etc/containerd/config.toml"] = containerd.root_file()
            files[f"{ENABLED_UNITS}/containerd.service"] = "->/usr/lib/systemd/system/containerd.service"
            mounts = [*mounts, *containerd.mounts()]
        host.power_on([*self._options(name, host.address), *mounts], image or self.image, files)
        if system.startswith("rocky"):
            host.sh("dpkg-deb --extract /srv/debs/dkms*.deb /")
        if not with_containerd:
            host.sh("dpkg --purge containerd")
        return host

    def remove_host(self, host: Host) -> None:
        docker("rm", "--force", "--volumes", host.container)

    def change_mirror(self, *command: str) -> None:
        """Run a command of guest/mirror.py, such as: release ubuntu2404 595.112.07-1ubuntu1."""
        docker("exec", self.mirror, f"{GUEST}/run", "mirror", *command)

    def variables(self) -> Mapping[str, Any]:
        """Return the variables that point the collection at the lab's mirror."""
        return {
            "nvidia_driver_repository": f"{self.mirror_url}/cuda",
            "nvidia_driver_key_fingerprint": self.fingerprint,
            "nvidia_toolkit_repository": f"{self.mirror_url}/libnvidia-container",
            "nvidia_toolkit_key_fingerprint": self.fingerprint,
        }

    def driver_options(self) -> Mapping[str, str]:
        """Return the same for a direct call of the nvidia_driver module."""
        return {"repository": f"{self.mirror_url}/cuda", "key_fingerprint": self.fingerprint}

    def _package_sources(self, system: str) -> dict[str, str]:
        family, _dash, release = system.partition("-")
        if family == "rocky":
            self.change_mirror("rpms")
            return {
                "/etc/yum.repos.d/base.repo": f"[base]\nname=base\nbaseurl={self.mirror_url}/rpm-base\ngpgcheck=0\n",
                "/etc/dnf/vars/releasever": release,
                "/etc/dnf/plugins/local.conf": "[main]\nenabled=0\n",
                "/etc/rpm/macros": "%_dbpath /var/lib/rpm\n",
            }
        key = "/etc/apt/keyrings/distribution.asc"
        entries = (f"deb [signed-by={key}] {self.mirror_url}/{path} /\n" for path in ("distribution", family))
        return {
            key: docker("exec", self.mirror, "gpg", "--armor", "--export") + "\n",
            "/etc/apt/sources.list": "".join(entries),
        }

    def _options(self, name: str, address: str) -> list[str]:
        return [
            f"--name={self.name}-{name}",
            f"--hostname={name}",
            f"--label={LABEL}={self.name}",
            f"--network={self.name}",
            f"--ip={address}",  # Fixed, so that it survives a reboot.
            "--dns=127.0.0.1",  # No name is looked up outside the lab.
            f"--volume={LAB}/guest:/usr/lib/lab/guest:ro",
        ]

    def _create_network(self) -> ipaddress.IPv4Network:
        in_use = run("ip", "-4", "route", check=False).stdout if shutil.which("ip") else ""
        for third in range(256):
            subnet = ipaddress.IPv4Network(f"172.29.{third}.0/24")
            create = ("network", "create", "--internal", f"--subnet={subnet}", f"--label={LABEL}={self.name}")
            if str(subnet) not in in_use and run("docker", *create, self.name, check=False).returncode == 0:
                return subnet
        raise LabError("Docker could not create a network in 172.29.0.0/16.")


@contextmanager
def running() -> Iterator[Lab]:
    """Start a lab, and remove all of it afterwards."""
    name = f"gpulab-{secrets.token_hex(3)}"
    with engine.running(), tempfile.TemporaryDirectory(prefix="gpulab-") as folder:
        try:
            yield Lab(name, Path(folder))
        finally:
            engine.remove_labelled(f"{LABEL}={name}")
