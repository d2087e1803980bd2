"""The collection's own file in a folder of drop-ins."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..basics import files
from ..containerd.handlers import HANDLER
from .interface import Files


def own_path(usual: str) -> str:
    """Where someone else has a file of the usual name, ours is read just after it."""
    stem, suffix = os.path.splitext(usual)
    other = f"{stem}_baremetal-gpu{suffix}"
    is_taken = not (files.read(usual) or files.MANAGED).startswith(files.MANAGED)
    return other if is_taken or os.path.exists(other) else usual


def write(edits: Files) -> None:
    """Leave no scratch file in the folder: CRI-O would read it, and k0s would restart containerd for it."""
    for path, text in files.differing(edits).items():
        if text is None:
            os.unlink(path)
        else:
            draft = Path(path).parents[1] / ".baremetal-gpu.draft"
            files.make_folder(Path(path).parent)
            files.replace(draft, text)
            shutil.move(draft, path)


def value_in(text: str | None, key: str) -> str | None:
    """Read back a string that the collection has written."""
    found = re.search(rf'^{key}(?: =|:) "(.*?)"', text or "", re.MULTILINE)
    return found[1] if found else None


def default_to_write(asked: bool | None, written: str | None, present: str, usual: str) -> str | None:
    """Return the default runtime that our lines are to name, or None if they are to leave it to the others."""
    if asked is None:
        return written
    if asked:
        return HANDLER if present != HANDLER or written else None
    if written == HANDLER:
        return None
    return usual if present == HANDLER else written


def table(name: str, values: Mapping[str, Any]) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    return f"[{name}]\n{''.join(lines)}" if values else ""
