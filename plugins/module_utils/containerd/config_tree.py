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
from functools import cache

from ..basics import commands, files, versions
from ..basics.findings import Refusal, quote
from . import dumps, keys, loading
from .dumps import STRING

# Python 3.9 has no TOML parser, and one top-level array is all that the host must understand.
IMPORTS = re.compile(
    rf"^\ufeff?[ \t]*[\"']?(?P<key>(?i:imports))[\"']?[ \t]*=[ \t]*(?P<array>\[(?:{STRING}|#[^\n]*\n|[\s,])*\])",
    re.MULTILINE,
)
SECRET = re.compile(r"""(?i)(\b(?:password|auth|identitytoken|authorization)["']?[ \t]*=[ \t]*)[^\n]*""")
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
    """Why the daemon would not start."""
    cri_error: str = ""
    """Why it would start without CRI, although that is switched on."""
    cri_disabled: bool = False


@cache
def release_of(executable: str) -> str:
    output = commands.must([executable, "--version"])
    release = versions.release_in(output)
    if not release:
        raise Refusal("command_failed", f"`{executable} --version` names no release: {quote(output)}.")
    return release


def major_of(release: str) -> int:
    return versions.numbers(release)[0]


def drop_in_path(root: str) -> str:
    # nvidia-ctk's name, so that a host never has two.
    return os.path.join(os.path.dirname(root), "conf.d", "99-nvidia.toml")


def load_order(root: str, replaced: Mapping[str, str], release: str) -> list[ConfigFile]:
    """Follow imports as containerd does: breadth first, each file once."""
    loaded: dict[str, ConfigFile] = {}
    queue = [root]
    for path in queue:
        if path not in loaded:
            loaded[path] = ConfigFile(path, replaced.get(path, files.read(path)))
            for pattern in imported_by(loaded[path], release):
                queue += _matches(pattern, replaced) if "*" in pattern else [pattern]
    return list(loaded.values())


def imported_by(file: ConfigFile, release: str) -> list[str]:
    """Return a file's imports as absolute paths or patterns."""
    number, folder = versions.numbers(release), os.path.dirname(file.path)
    # Early releases expand a relative pattern in their working directory, which is / for a service.
    for_patterns = "/" if number < (1, 6, 29) or (1, 7) <= number < (1, 7, 16) else folder
    entries = imports(file.text or "", major_of(release))
    return [os.path.normpath(os.path.join(for_patterns if "*" in each else folder, each)) for each in entries]


def imports(text: str, major: int) -> list[str]:
    found = _imports_array(text, major)
    tokens = re.findall(rf"{STRING}|#[^\n]*", found["array"]) if found else []
    return [dumps.unquote(token) for token in tokens if token[0] != "#"]


def masked(text: str | None) -> str:
    """Return a file's text as a diff may show it."""
    return SECRET.sub(r'\1"(hidden)"', text or "")


def covers(pattern: str, path: str) -> bool:
    return pattern.count("/") == path.count("/") and fnmatch.fnmatchcase(path, pattern)


def dump(executable: str, root: str, replaced: Mapping[str, str]) -> Dump:
    """Have containerd print the configuration that it would run with."""
    release = release_of(executable)
    tree, major = load_order(root, replaced, release), major_of(release)
    if absent := [each.path for each in tree[1:] if each.text is None]:
        return Dump(error=f"{absent[0]} is imported but absent, which stops the daemon")  # The dump of 2.x hides this.
    with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
        copies = [f"{scratch}/{number}.toml" for number in range(len(tree))]
        for copy, original in zip(copies, tree):
            files.replace(copy, _with_imports(original.text or "", copies[1:] if copy == copies[0] else [], major))
        result = commands.run([executable, "--config", copies[0], "config", "dump"])
        if result.ok:
            data = dumps.parse(result.stdout)
            return Dump(result.stdout, cri_error=loading.obstacle(data), cri_disabled=dumps.disables_cri(data))
        error = result.stderr.strip().rpartition("\n")[2] or f"{executable} config dump did not succeed"
        for copy, original in zip(copies, tree):
            error = error.replace(copy, original.path)
        return Dump(error=error)


def _imports_array(text: str, major: int) -> re.Match[str] | None:
    table = FIRST_TABLE.search(text)
    found = {each["key"]: each for each in IMPORTS.finditer(text) if not table or each.start() < table.start()}
    read = keys.spellings("imports", found, major)
    return found[read[-1]] if read else None


def _with_imports(text: str, paths: list[str], major: int) -> str:
    found = _imports_array(text, major)
    if not found:
        return text
    same_line_numbers = "\n" * found["array"].count("\n")
    return text[: found.start("array")] + json.dumps(paths) + same_line_numbers + text[found.end("array") :]


def _matches(pattern: str, replaced: Mapping[str, str]) -> list[str]:
    # Unlike a shell, Go's glob also matches hidden files.
    folder, name = os.path.split(pattern)
    candidates = {*glob.glob(f"{folder}/*"), *glob.glob(f"{folder}/.*"), *replaced}
    return sorted(path for path in candidates if covers(f"{folder}/{name}", path))
