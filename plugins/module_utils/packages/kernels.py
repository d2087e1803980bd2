"""Kernel packages, which a driver's dependencies must never add or replace."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from ..basics.findings import Refusal, some
from .model import Transaction

RPM_KERNEL = r"kernel(?:-(?:64k|rt|debug|uek|ml|lt))*"
IMAGE = re.compile(rf"linux-image-(?:unsigned-)?\d|{RPM_KERNEL}(?:-core)?$")
ANY_PART = re.compile(rf"linux-(?:image|modules-(?!nvidia))|{RPM_KERNEL}(?:$|-core|-modules)")
TIED_TO_A_KERNEL = ("linux-", "kernel-")


def has_headers(kernel: str) -> bool:
    return os.path.isdir(f"/lib/modules/{kernel}/build")


def changed_by(trial: Transaction, installed: Collection[str]) -> list[str]:
    """Return the images that a transaction adds or replaces. The running one is no news to a host that lacks it."""
    running = os.uname().release
    return [
        f"{name} {version}"
        for name, version in trial.installs.items()
        if IMAGE.match(name) and (name in installed or not name.endswith(running))
    ]


def refuse_change(trial: Transaction, installed: Collection[str]) -> None:
    if images := changed_by(trial, installed):
        raise Refusal("kernel_unasked", f"The transaction would install {some(images)}.")
