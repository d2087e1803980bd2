"""What the builders of both package formats share."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path


def output(*argv: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_tree(root: str, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = Path(root + name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif content.startswith("->"):
            path.symlink_to(content[2:])
        else:
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)
