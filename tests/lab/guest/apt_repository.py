"""Building stand-in packages into signed, flat apt repositories."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from .packages.parts import Package
from .programs import output, write_tree


def build(package: Package, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        fields = {"Package": package.name, "Version": package.version, "Architecture": "all", **package.fields}
        fields |= {"Maintainer": "baremetal.gpu lab", "Description": "stand-in"}
        control = {"/DEBIAN/control": "".join(f"{name}: {value}\n" for name, value in fields.items())}
        control |= {f"/DEBIAN/{name}": f"#!/bin/sh\nset -e\n{body}\n" for name, body in package.scripts.items()}
        write_tree(scratch, control | package.files)
        output("dpkg-deb", "-Znone", "--build", scratch, folder)


def publish(folder: Path) -> None:
    origin = "NVIDIA" if "cuda" in folder.parts else "Lab"
    for name in ("InRelease", "Release"):
        (folder / name).unlink(missing_ok=True)
    (folder / "Packages").write_text(output("apt-ftparchive", "packages", ".", cwd=folder))
    release = output("apt-ftparchive", f"-oAPT::FTPArchive::Release::Origin={origin}", "release", ".", cwd=folder)
    (folder / "Release").write_text(release)
    output("gpg", "--batch", "--clearsign", "--output", "InRelease", "Release", cwd=folder)
