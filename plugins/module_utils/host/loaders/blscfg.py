"""Boot Loader Specification entries, as the blscfg command of Red Hat's GRUB makes a menu of them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cmp_to_key
from itertools import zip_longest

from . import disk
from .grub_script import quoted


def script(folder: str, variables: Mapping[str, str]) -> str:
    """Return the entries as `menuentry` commands. Their order comes from the files' names alone."""
    names = [os.path.basename(path)[: -len(".conf")] for path in disk.find(f"{folder}/[!.]*.conf")]
    newest_first = sorted(names, key=cmp_to_key(compare), reverse=True)
    return "".join(_entry(name, disk.read(f"{folder}/{name}.conf") or "", variables) for name in newest_first)


def compare(one: str, other: str) -> int:
    """Compare as rpm does name-version-release."""
    keys = [[_segments(part) for part in name.rsplit("-", 2)] for name in (one, other)]
    for ours, theirs in zip_longest(*keys, fillvalue=_segments("")):
        if ours != theirs:
            return 1 if ours > theirs else -1
    return 0


def _segments(version: str) -> list[tuple[int, int, str]]:
    """Rank them: a tilde, the end, a plus, letters, digits."""
    ranked = [
        (4, int(each), "") if each.isdigit() else ({"~": 0, "+": 2}.get(each, 3), 0, each)
        for each in re.findall(r"[0-9]+|[A-Za-z]+|[~+]", version)
    ]
    return [*ranked, (1, 0, "")]


def _entry(name: str, text: str, variables: Mapping[str, str]) -> str:
    keys: dict[str, list[str]] = {}
    for line in map(str.lstrip, text.splitlines()):
        if line.startswith("#"):
            continue
        if not (found := re.match(r"(\S+)[ \t](.+)", line)):
            break  # An empty line ends the entry, too.
        keys.setdefault(found[1], []).append(found[2].lstrip())
    if "linux" not in keys:
        return ""
    kernel, options = keys["linux"][0], keys.get("options", [variables.get("default_kernelopts", "")])[0]
    folder = os.path.dirname(keys.get("initrd", [kernel])[0].split(" ")[0]).rstrip("/")
    initrds = [*(f"{folder}/{each}" for each in variables.get("early_initrd", "").split()), *keys.get("initrd", [])]
    lines = ["load_video", "set gfxpayload=keep", "insmod gzio", f"linux ($root){kernel} {options}"]
    lines += ["initrd " + " ".join(f"($root){each}" for each in initrds)] if initrds else []
    lines += [f"devicetree ($root){each}" for each in keys.get("devicetree", [])[:1]]
    users = keys.get("grub_users", [""])[0]
    is_open = not (variables.get(users[1:]) if users.startswith("$") else users)
    heading = f"menuentry {quoted(keys.get('title', [kernel])[0])} --id {quoted(name)}{' --unrestricted' * is_open}"
    return heading + " {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
