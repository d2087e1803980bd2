"""A reboot that Slurm asked for and that has to wait. The request names a boot, so the next boot ends it."""

from __future__ import annotations

import json

from ..basics import files, record

PATH = record.PATH.with_name("slurm-reboot.json")
FORMAT = 1


def make(boot_id: str) -> None:
    files.replace(PATH, _text(boot_id))


def withdraw() -> None:
    files.replace(PATH, None)


def is_open(boot_id: str) -> bool:
    return files.read(PATH) == _text(boot_id)


def _text(boot_id: str) -> str:
    return json.dumps({"format": FORMAT, "boot_id": boot_id}) + "\n"
