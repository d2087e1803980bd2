"""The layers of the guest's root file system, with those that seldom change at the bottom."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

from lab import tools
from lab.shell import LAB

from .tree import IMAGE, Image, cached, locked

PACKAGES = (
    "systemd-sysv udev dbus openssh-server sudo python3 python3-yaml procps iproute2 kmod gpg gpg-agent apt-utils "
    "openssl initramfs-tools zstd xz-utils mokutil efibootmgr dkms gcc make shim-signed grub-efi-amd64 "
    "grub-efi-amd64-signed"
).split()
OPTIONS = [
    "--variant=apt",
    f"--include={','.join(PACKAGES)}",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
    "--skip=cleanup/apt/lists",
    "trixie",
]
OLD_DRIVER, NEW_DRIVER = "590.48.01", "595.91.07"
UNBUILDABLE_DRIVER = "590.44.01"
DKMS_KEY = "/var/lib/dkms/mok.pub"
# Takes the place of Debian's own key for the stand-in nouveau.
NOUVEAU_KEY = "/usr/lib/lab/keys/nouveau.der"


class Kernels(NamedTuple):
    """The releases of the archive's two newest kernels that have headers."""

    a: str
    b: str


def _after(image: Image, name: str, *arguments: str, inputs: tuple[Path, ...] = (), online: bool = False) -> Image:
    script = " ".join(["sh -eu", f"/mnt/tests/vm/image/{name}.sh", *arguments])
    return image.extend(name, script, [IMAGE / f"{name}.sh", *inputs], online)


def _files(folder: Path) -> tuple[Path, ...]:
    return tuple(sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"))


@cache
def downloads() -> Image:
    with locked("tools"):
        base = cached("base", OPTIONS, lambda folder: tools.mmdebstrap(*OPTIONS, folder))
    return _after(Image((base,)), "downloads", online=True)


@cache
def kernels() -> Kernels:
    return Kernels(*(downloads().layers[0] / "srv/kernels").read_text().split())


@cache
def plain() -> Image:
    """Debian with kernel A, and repositories that offer kernel B, dracut and systemd-boot."""
    image = _after(downloads(), "unpacked")
    image = _after(image, "modules", OLD_DRIVER, NEW_DRIVER, inputs=_files(IMAGE / "modules"))
    image = _after(image, "repositories")
    return _after(image, "system", inputs=(*_files(IMAGE / "files"), *_files(IMAGE / "chroot")))


def with_kernel_b(image: Image) -> Image:
    """Add kernel B, which then boots by default."""
    return image.extend("kernel-b", "apt-get install --yes linux-image-amd64 linux-headers-amd64")


@cache
def gpu_host() -> Image:
    """`plain` with the lab's stand-in programs, and NVIDIA's repositories on its disk."""
    inputs = (IMAGE / "nvidia_repositories.py", *_files(LAB / "guest"))
    return _after(plain(), "lab", OLD_DRIVER, NEW_DRIVER, UNBUILDABLE_DRIVER, inputs=inputs)


def with_driver(image: Image, version: str = NEW_DRIVER) -> Image:
    """Add a driver to a `gpu_host` as an administrator would by hand, for the collection to adopt."""
    return _after(image, "driver", version)
