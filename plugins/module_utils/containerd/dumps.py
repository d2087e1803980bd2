"""Reading what `containerd config dump` prints."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from . import handlers

CRI_2, CRI_RUNTIME, CRI_IMAGES = (
    "io.containerd.grpc.v1.cri",
    "io.containerd.cri.v1.runtime",
    "io.containerd.cri.v1.images",
)
CRI_PLUGINS = {"cri", CRI_2, CRI_RUNTIME, CRI_IMAGES}
STRING = r"\"(?:[^\"\\\n]|\\.)*\"|'[^'\n]*'"
NAME = re.compile(rf"{STRING}|[\w-]+")
ASSIGNMENT = re.compile(rf"({NAME.pattern}) = (.*)")


def parse(text: str) -> dict[str, Any]:
    """Return a dump's tables with their strings, booleans, whole numbers and arrays of strings.

    Python 3.9 has no TOML parser. A dump needs none: it has one header or one value on each line.
    """
    root: dict[str, Any] = {}
    table, arrays = root, set()
    for line in map(str.strip, text.split("\n")):
        if line.startswith("["):
            path = tuple(map(unquote, NAME.findall(line)))
            if line.startswith("[["):
                arrays.add(path)
            skipped = any(path[: len(each)] == each for each in arrays)
            table = {} if skipped else reduce(lambda outer, name: outer.setdefault(name, {}), path, root)
        elif found := ASSIGNMENT.fullmatch(line):
            table[unquote(found[1])] = _value(found[2])
    return root


def unquote(token: str) -> str:
    if token[0] not in "\"'":
        return token
    try:
        return str(json.loads(token))
    except ValueError:
        return token[1:-1]


def major(dump: Mapping[str, Any]) -> int:
    """A dump is always in the release's newest layout, whatever version the files have."""
    return 1 if dump.get("version", 2) <= 2 else 2


def plugin(dump: Mapping[str, Any], since_2: str = CRI_RUNTIME) -> dict[str, Any]:
    """Return the table of one of the plugins into which 2.0 split CRI, or on 1.x the whole."""
    table: dict[str, Any] = dump.get("plugins", {}).get(CRI_2 if major(dump) == 1 else since_2, {})
    return table


def runtimes(dump: Mapping[str, Any]) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return the default handler's name, and each handler's settings."""
    table = plugin(dump).get("containerd", {})
    default, tables = table.get("default_runtime_name", ""), dict(table.get("runtimes", {}))
    if table.get("default_runtime", {}).get(handlers.TYPE):  # 1.x still lets this old table win.
        default, tables["default"] = "default", table["default_runtime"]
    return default, {name: handlers.settings(each, major(dump)) for name, each in tables.items()}


def disables_cri(dump: Mapping[str, Any]) -> bool:
    return not CRI_PLUGINS.isdisjoint(dump.get("disabled_plugins", []))


def _value(text: str) -> Any:
    if text.startswith("["):
        return [unquote(each) for each in re.findall(STRING, text)]
    if re.fullmatch(r"-?\d+|true|false", text):
        return json.loads(text)
    return unquote(text) if text else text
