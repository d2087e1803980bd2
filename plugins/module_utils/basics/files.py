"""Reading files, and replacing them so that a crash leaves either the old content or the new."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

# Files on hosts are known as ours by this line, and compared with it. It must not change.
MANAGED = "# Managed by baremetal.gpu. Changes made here are undone by its next run.\n"


class Secret(str):
    """Text for a file that only root may read, and that no diff shows."""


def read(path: str | Path) -> str | None:
    """Return a file's text with its own line endings, or None if there is no such file."""
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
        return None


def read_value(path: str | Path) -> str:
    """Return a value from /proc or /sys, or "" if it cannot be had."""
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def replace(path: str | Path, text: str | None, mode: int = 0o644) -> None:
    """Write a file, or remove it for None. An existing file keeps its owner, its mode and links to it."""
    target = Path(os.path.realpath(path))
    if text is None:
        target.unlink(missing_ok=True)
        return
    make_folder(target.parent)
    descriptor, scratch = tempfile.mkstemp(dir=target.parent, prefix=".baremetal-gpu.", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(text.encode(errors="surrogateescape"))
            with suppress(FileNotFoundError):
                old = target.stat()
                mode = stat.S_IMODE(old.st_mode)
                os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, 0o600 if isinstance(text, Secret) else mode)
            stream.flush()
            os.fsync(descriptor)
        os.replace(scratch, target)
    finally:
        Path(scratch).unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def make_folder(folder: Path) -> None:
    """Create a folder that others can enter, whatever the umask: apt reads keys as an ordinary user."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)


def is_private(path: str | Path) -> bool:
    return os.path.exists(path) and not os.stat(path).st_mode & stat.S_IROTH


def snapshot(paths: Iterable[str]) -> dict[str, str | None]:
    """Return what `replace_all` needs to put these files back."""
    return {path: Secret(read(path)) if is_private(path) else read(path) for path in paths}


def differing(wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    return {path: text for path, text in wanted.items() if read(path) != text}


def replace_all(wanted: Mapping[str, str | None]) -> None:
    for path, text in differing(wanted).items():
        replace(path, text)
