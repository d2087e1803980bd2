"""The files that make a repository one of dnf's sources."""

from __future__ import annotations

import configparser
import glob
import os
from collections.abc import Callable

from ..basics import files
from ..basics.files import MANAGED, Secret
from . import keys
from .model import Access, Repository

# NVIDIA's repository also has mft, DCGM, NCCL and more, which a system upgrade must not take from it.
DRIVER_PACKAGES = (
    "cuda-drivers* dnf-plugin-nvidia kmod-nvidia-* libnvidia-* libnvsdm* nvidia-driver* nvidia-fabric* nvidia-imex* "
    "nvidia-kmod-* nvidia-libXNVCtrl* nvidia-modprobe nvidia-open* nvidia-persistenced nvidia-settings nvidia-xconfig "
    "nvlsm xorg-x11-nvidia"
)
LIMITS = {
    "driver": f"includepkgs={DRIVER_PACKAGES}\nexcludepkgs=libnvidia-container*\n",
    "toolkit": "includepkgs=libnvidia-container* nvidia-container-toolkit*\n",
}
UNLIMITED = f"--disableexcludes={','.join(f'baremetal-gpu-{component}' for component in LIMITS)}"
"""For the collection's own transactions, which may need other dependencies from those repositories."""


def paths(component: str) -> tuple[str, str]:
    return f"/etc/pki/rpm-gpg/baremetal-gpu-{component}.asc", f"/etc/yum.repos.d/baremetal-gpu-{component}.repo"


def own_files(component: str) -> list[str]:
    """Return the files that may be removed. The key is the user's once an entry of theirs names it."""
    key, entry = paths(component)
    shared = any(key in (files.read(path) or "") for path in _others(entry))
    return [entry] if shared else [key, entry]


class DnfSource:
    def __init__(self, component: str, repository: Repository, access: Access) -> None:
        self._component, self._repository, self._access = component, repository, access
        self._key_path, self._repo_path = paths(component)
        self.others = _others(self._repo_path)
        machine = os.uname().machine
        found = [name for path in self.others for name in declared(files.read(path) or "", repository.url, machine)]
        self.reused = bool(found)
        self.id = found[0] if found else f"baremetal-gpu-{component}"

    def pending(self, fetch_key: Callable[[], str], probe: Callable[[], object]) -> dict[str, str | None]:
        """Return the files that differ from what the host needs. `probe` refuses unless the repository works."""
        if self.reused:
            return files.differing(dict.fromkeys(own_files(self._component)))
        key = files.read(self._key_path) or ""
        entry = repository_file(self.id, self._repository, self._access, self._key_path)
        is_current = keys.fingerprints(key) == [self._repository.fingerprint]
        limited = type(entry)(entry + LIMITS[self._component])
        pending = files.differing({self._key_path: key if is_current else fetch_key(), self._repo_path: limited})
        # Only a repository that works may become one of the host's sources. Release 0.1.0 wrote no limit.
        if pending and not (is_current and files.read(self._repo_path) == entry):
            probe()
        return pending


def _others(own: str) -> list[str]:
    return sorted(set(glob.glob("/etc/yum.repos.d/*.repo")) - {own})


def repository_file(identifier: str, repository: Repository, access: Access, key_path: str) -> str:
    checks = {"gpgcheck": int(repository.signs_packages), "repo_gpgcheck": int(not repository.signs_packages)}
    settings = {"name": identifier, "baseurl": repository.url, "gpgkey": f"file://{key_path}", **checks}
    secrets = {name: value for name, value in vars(access).items() if value}
    lines = "".join(f"{name}={value}\n" for name, value in {**settings, "skip_if_unavailable": 1, **secrets}.items())
    return (Secret if secrets else str)(f"{MANAGED}[{identifier}]\n{lines}")


def declared(text: str, url: str, machine: str) -> list[str]:
    """Return the ids of the enabled repositories in a .repo file that have this address."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return []
    return [
        name
        for name, section in parser.items()
        if section.get("enabled", "1").lower() in ("1", "true", "yes")
        and url.rstrip("/")
        in (each.rstrip("/") for each in section.get("baseurl", "").replace("$basearch", machine).split())
    ]
