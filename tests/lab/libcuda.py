"""Building the stand-in libcuda against NVIDIA's real header."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path

from . import tools
from .shell import CACHE, LAB, LabError, run

RUNTIME = "nvidia-cuda-runtime-cu12==12.9.79"


def headers() -> Path:
    return tools.python_package(RUNTIME) / "nvidia/cuda_runtime/include"


def folder() -> Path:
    """Return the folder that holds libcuda.so.1."""
    files = sorted((LAB / "cuda").glob("*.[ch]"))
    digest = hashlib.sha256(RUNTIME.encode() + b"".join(each.read_bytes() for each in files)).hexdigest()[:12]
    target = CACHE / f"libcuda-{digest}"
    if not target.exists():
        if not shutil.which("cc"):
            raise LabError("The lab needs a C compiler for its stand-in libcuda: install gcc and libc6-dev.")
        options = ("-shared", "-fPIC", "-O2", "-Wall", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic")
        sources = [each for each in files if each.suffix == ".c"]
        with tools.building(target) as new:
            run("cc", *options, "-isystem", headers(), "-o", new / "libcuda.so.1", *sources)
    return target
