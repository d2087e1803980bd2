"""Builds the stand-in packages into signed, flat apt repositories, and serves them."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import catalogue
from .catalogue import Package

ROOT = Path("/srv/mirror")
# Where each real repository keeps its key.
KEY_FILES = {"cuda/ubuntu2404": "3bf863cc.pub", "cuda/debian13": "8793F200.pub"}


def output(*argv: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(package: Package, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        fields = {"Package": package.name, "Version": package.version, "Architecture": "all", **package.fields}
        fields |= {"Maintainer": "baremetal.gpu lab", "Description": "stand-in"}
        files = {"/DEBIAN/control": "".join(f"{name}: {value}\n" for name, value in fields.items()), **package.files}
        files |= {f"/DEBIAN/{name}": f"#!/bin/sh\nset -e\n{body}\n" for name, body in package.scripts.items()}
        for name, content in files.items():
            path = Path(scratch + name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if content.startswith("->"):
                path.symlink_to(content[2:])
            else:
                path.write_text(content)
                path.chmod(0o755 if content.startswith("#!") else 0o644)
        output("dpkg-deb", "-Znone", "--build", scratch, folder)


def publish(folder: Path) -> None:
    (folder / "InRelease").unlink(missing_ok=True)
    (folder / "Packages").write_text(output("apt-ftparchive", "packages", ".", cwd=folder))
    (folder / "Release").write_text(output("apt-ftparchive", "release", ".", cwd=folder))
    output("gpg", "--batch", "--clearsign", "--output", "InRelease", "Release", cwd=folder)


def populate() -> None:
    output("gpg", "--batch", "--passphrase=", "--quick-generate-key", "baremetal.gpu lab", "ed25519", "sign", "never")
    key = output("gpg", "--armor", "--export")
    for path, packages in catalogue.repositories().items():
        folder = ROOT / path
        folder.mkdir(parents=True)
        for package in packages:
            build(package, folder)
        if path == "distribution":
            shutil.copytree("/srv/debs", folder, dirs_exist_ok=True)
        (folder / KEY_FILES.get(path.rpartition("/")[0], "key.asc")).write_text(key)
        publish(folder)
    (ROOT / "libnvidia-container/gpgkey").write_text(key)
    keys = output("gpg", "--with-colons", "--fingerprint").splitlines()
    (ROOT / "fingerprint").write_text(next(line.split(":")[9] for line in keys if line.startswith("fpr")))


def release_driver(version: str) -> None:
    """Publish one more Ubuntu driver build, as NVIDIA does between two runs."""
    (folder,) = ROOT.glob("cuda/ubuntu2404/*")
    for package in catalogue.ubuntu_driver(version):
        build(package, folder)
    publish(folder)


if __name__ == "__main__":
    if sys.argv[1:2] == ["release"]:
        release_driver(sys.argv[2])
    else:
        populate()
        os.execvp("python3", ["python3", "-m", "http.server", "--directory", str(ROOT), "80"])
