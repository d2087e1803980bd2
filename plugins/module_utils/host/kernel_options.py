"""How a kernel was built, and what its command line says."""

from __future__ import annotations

import re

from ..basics.files import read_value

CONFIGS = ("/boot/config-{}", "/lib/modules/{}/config", "/lib/modules/{}/build/.config")


def config(kernel: str) -> dict[str, str]:
    """Return the build's options without CONFIG_, with "n" for those that are not set. Empty if unknown."""
    text = next(filter(None, (read_value(path.format(kernel)) for path in CONFIGS)), "")
    found = re.findall(r"^(?:# )?CONFIG_(\w+)(?:=(.*)| is not set)$", text, re.MULTILINE)
    return {name: value.strip('"') or "n" for name, value in found}


def values(command_line: str, name: str) -> list[str]:
    """Return each value that a parameter is given, with "" for a bare word. The kernel takes - and _ as one."""
    words = [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|\S)+', command_line)]
    pairs = (word.partition("=") for word in (words[: words.index("--")] if "--" in words else words))
    return [value for key, _equals, value in pairs if key.replace("-", "_") == name]
