"""Which systemd units start before which, read from their files, as the next boot will.

The running systemd cannot say: it may not have been reloaded, and does not tell whose file an ordering is from.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection

from ..basics import systemd
from ..basics.files import read_value

KINDS = (".service", ".target", ".socket", ".mount", ".path")
SETTING = re.compile(r"\n[ \t]*(After|Before|Wants|Requires|DefaultDependencies)[ \t]*=(.*)")


class Graph:
    def __init__(self) -> None:
        self.followers: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, first: str, then: str) -> None:
        self.followers[first].add(then)

    def leads(self, first: str, then: str) -> bool:
        """Tell whether `then` waits for `first`, through any chain of units."""
        seen, waiting = {first}, [first]
        while waiting:
            new = self.followers[waiting.pop()] - seen
            seen |= new
            waiting += new
        return then in seen


def read(without_files: Collection[str], unwanted: Collection[str]) -> Graph:
    """Leave these files out, and take the `unwanted` units for ones that no target wants yet."""
    parts, aliases, wants = _files()
    graph, unordered = Graph(), set()
    for unit, paths in parts.items():
        text = "".join(f"\n{read_value(path)}" for path in paths.values() if path not in without_files)
        for key, value in SETTING.findall(text.replace("\\\n", " ")):
            for other in (aliases.get(name, name) for name in value.split()):
                if key == "After":
                    graph.add(other, unit)
                elif key == "Before":
                    graph.add(unit, other)
                elif key != "DefaultDependencies":
                    wants[unit].add(other)
                elif other in ("no", "false", "off", "0"):
                    unordered.add(unit)
    # A target waits for what it wants, unless that says outright that it comes after the target.
    for target in [each for each in wants if each.endswith(".target") and each not in unordered]:
        for unit in wants[target] - unordered - graph.followers[target] - set(unwanted):
            graph.add(unit, target)
    return graph


def _files() -> tuple[dict[str, dict[str, str]], dict[str, str], defaultdict[str, set[str]]]:
    """Return each unit's files by name, the aliases, and what units want through links."""
    parts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    aliases: dict[str, str] = {}
    wants: defaultdict[str, set[str]] = defaultdict(set)
    for folder in reversed(systemd.FOLDERS):  # A later file of the same name replaces an earlier one.
        for name in _names(folder):
            path, (unit, ending) = f"{folder}/{name}", os.path.splitext(name)
            if ending == ".d":
                parts[unit] |= {each: f"{path}/{each}" for each in _names(path) if each.endswith(".conf")}
            elif ending in (".wants", ".requires"):
                wants[unit].update(_names(path))
            elif ending in KINDS:
                real = os.path.basename(os.readlink(path)) if os.path.islink(path) else name
                if real != name and real.endswith(ending):
                    aliases[name] = real
                else:
                    parts[name][""] = path
    return parts, aliases, wants


def _names(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []
