"""The files that containerd loads, and what it makes of them with some replaced. Nothing real is written."""

from __future__ import annotations

import fnmatch
import glob
import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

from ..basics import commands, files

# Python 3.9 has no TOML parser, and one top-level array is all that the host must understand.
STRING = r"\"(?:[^\"\\\n]|\\.)*\"|'[^'\n]*'"
IMPORTS = re.compile(
    rf"^\ufeff?[ \t]*[\"']?imports[\"']?[ \t]*=[ \t]*(\[(?:{STRING}|#[^\n]*\n|[\s,])*\])", re.MULTILINE
)
FIRST_TABLE = re.compile(r"^[ \t]*\[", re.MULTILINE)


@dataclass(frozen=True)
class ConfigFile:
    path: str
    text: str | None
    """None if the file is named but absent."""


@dataclass(frozen=True)
class Dump:
    text: str = ""
    error: str = ""


def drop_in_path(root: str) -> str:
    # nvidia-ctk's name, so that a host never has two.
    return os.path.join(os.path.dirname(root), "conf.d", "99-nvidia.toml")


def load_order(root: str, replaced: Mapping[str, str]) -> list[ConfigFile]:
    """Follow imports as containerd does: breadth first, each file once."""
    loaded: dict[str, ConfigFile] = {}
    queue = [root]
    for path in queue:
        if path not in loaded:
            loaded[path] = ConfigFile(path, replaced.get(path, files.read(path)))
            for pattern in imported_by(loaded[path]):
                queue += _matches(pattern, replaced) if "*" in pattern else [pattern]
    return list(loaded.values())


def imported_by(file: ConfigFile) -> list[str]:
    """Return a file's imports as absolute paths or patterns."""
    return [os.path.normpath(os.path.join(os.path.dirname(file.path), entry)) for entry in imports(file.text or "")]


def imports(text: str) -> list[str]:
    found = _imports_array(text)
    tokens = re.findall(rf"{STRING}|#[^\n]*", found[1]) if found else []
    return [_unquote(token) for token in tokens if token[0] != "#"]


def covers(pattern: str, path: str) -> bool:
    return pattern.count("/") == path.count("/") and fnmatch.fnmatchcase(path, pattern)


def dump(executable: str, root: str, replaced: Mapping[str, str]) -> Dump:
    """Have containerd print the configuration that it would run with."""
    tree = load_order(root, replaced)
    if absent := [each.path for each in tree[1:] if each.text is None]:
        return Dump(error=f"{absent[0]} is imported but absent, which stops the daemon")  # The dump of 2.x hides this.
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
        copies = [f"{scratch}/{number}.toml" for number in range(len(tree))]
        for copy, original in zip(copies, tree):
            files.replace(copy, _with_imports(original.text or "", copies[1:] if copy == copies[0] else []))
        result = commands.run([executable, "--config", copies[0], "config", "dump"])
        if result.ok:
            return Dump(result.stdout)
        error = result.stderr.strip().rpartition("\n")[2] or f"{executable} config dump did not succeed"
        for copy, original in zip(copies, tree):
            error = error.replace(copy, original.path)
        return Dump(error=error)


def _imports_array(text: str) -> re.Match[str] | None:
    table = FIRST_TABLE.search(text)
    found = IMPORTS.search(text)
    return found if found and (not table or found.start() < table.start()) else None


def _with_imports(text: str, paths: list[str]) -> str:
    found = _imports_array(text)
    if not found:
        return text
    same_line_numbers = "\n" * found[1].count("\n")
    return text[: found.start(1)] + json.dumps(paths) + same_line_numbers + text[found.end(1) :]


def _unquote(token: str) -> str:
    try:
        return str(json.loads(token))
    except ValueError:
        return token[1:-1]


def _matches(pattern: str, replaced: Mapping[str, str]) -> list[str]:
    # Unlike a shell, Go's glob also matches hidden files.
    folder, name = os.path.split(pattern)
    candidates = {*glob.glob(f"{folder}/*"), *glob.glob(f"{folder}/.*"), *replaced}
    return sorted(path for path in candidates if covers(f"{folder}/{name}", path))
