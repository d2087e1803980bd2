"""Programs that the lab needs, unpacked into its cache so that the machine's own packages stay as they are."""

from __future__ import annotations

import asyncio
import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .shell import AS_ROOT, CACHE, LabError, run, say

CONDA_PACKAGES = ("kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "kubernetes-helm=4.2")


def debian_packages(name: str, *packages: str) -> Path:
    """Return a folder that holds the packages, and those of their dependencies that the machine lacks."""
    target = CACHE / name
    if target.exists():
        return target
    if not shutil.which("apt-get"):
        raise LabError("The lab needs a Debian or Ubuntu machine: it gets its tools with apt-get.")
    say(f"downloading {', '.join(packages)}")
    lists = CACHE / "apt-lists"
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        Path(scratch, "archives/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::lists={lists}", f"-oDir::Cache={scratch}", "-oDebug::NoLocking=1"]
        run(*apt, "update", check=False)  # An unrelated broken source must not stop the lab.
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", *packages)
        for archive in Path(scratch, "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", archive, Path(scratch, "root"))
        Path(scratch, "root").rename(target)
    return target


def python_package(requirement: str) -> Path:
    """Return a folder that holds one pinned package from PyPI."""
    target = CACHE / requirement.replace("==", "-")
    if not target.exists():
        say(f"downloading {requirement}")
        with building(target) as folder:
            run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, requirement)
    return target


@contextmanager
def building(target: Path) -> Iterator[Path]:
    """Yield a folder that becomes the target when it is whole. Another lab may be building the same one."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch, "new")
        folder.mkdir()
        yield folder
        try:
            folder.rename(target)
        except OSError:
            if not target.exists():
                raise


def mmdebstrap(*arguments: str | Path) -> None:
    root = debian_packages("mmdebstrap", "mmdebstrap", "debian-archive-keyring")
    keyring = f"--keyring={root}/usr/share/keyrings/debian-archive-keyring.gpg"
    as_root = '--aptopt=APT::Sandbox::User "root"'  # The _apt user may be unable to read the cache.
    run(*AS_ROOT, *environment_for(root), "mmdebstrap", keyring, as_root, *arguments)


def suite_package(suite: str, package: str, components: str = "main") -> Path:
    """Return a folder with one package of a Debian release, whichever release the machine runs."""
    target = CACHE / f"{package}-{suite}"
    if not target.exists():
        say(f"downloading {package} from Debian {suite}")
        partial = target.with_suffix(".partial")
        run(*AS_ROOT, "rm", "-rf", partial)
        mmdebstrap("--variant=extract", f"--components={components}", f"--include={package}", suite, partial)
        partial.rename(target)
    return target


def suite_archives(suite: str, packages: list[str], name: str = "archives") -> Path:
    """Return a folder with these packages' files and all their dependencies', from any of Debian's components."""
    target = CACHE / f"{name}-{suite}"
    if not target.exists():
        say(f"downloading {', '.join(packages)} from Debian {suite}")
        partial = target.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        keep = f'--extract-hook=cp "$1"/var/cache/apt/archives/*.deb {shlex.quote(str(partial))}'
        components = "--components=main,contrib,non-free,non-free-firmware"
        mmdebstrap("--variant=extract", components, f"--include={','.join(packages)}", keep, suite, "/dev/null")
        partial.rename(target)
    return target


def variables_for(root: Path) -> dict[str, str]:
    """Return the environment that runs programs from a folder made by `debian_packages`."""
    programs = [str(root / folder) for folder in ("usr/sbin", "usr/bin", "sbin", "bin")]
    libraries = [f"{root}/{folder}/{platform.machine()}-linux-gnu" for folder in ("usr/lib", "lib")]
    libraries.append(f"{libraries[0]}/pulseaudio")
    path = ":".join([*programs, os.environ["PATH"], "/usr/sbin", "/sbin"])
    return {"PATH": path, "LD_LIBRARY_PATH": ":".join(libraries)}


def environment_for(root: Path) -> list[str]:
    """Return the same as a command prefix, which survives sudo."""
    return ["env", *(f"{name}={value}" for name, value in variables_for(root).items())]


def kubernetes_programs() -> Path:
    """Return the folder with the control plane, kubelet, kubectl and Helm."""
    prefix = CACHE / "kubernetes"
    stamp = prefix / "installed"
    if not stamp.exists() or stamp.read_text() != " ".join(CONDA_PACKAGES):
        say("downloading Kubernetes and Helm")
        asyncio.run(_install_from_conda_forge(prefix))
        stamp.write_text(" ".join(CONDA_PACKAGES))
    return prefix / "bin"


async def _install_from_conda_forge(prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    gateway = Gateway(cache_dir=CACHE / "conda-index")
    records = await solve(["conda-forge"], CONDA_PACKAGES, gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=CACHE / "conda-packages", show_progress=False)
