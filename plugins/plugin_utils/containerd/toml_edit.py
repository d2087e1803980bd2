"""Setting keys in a TOML file while its comments, order and line endings stay."""

from __future__ import annotations

import copy
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...module_utils.basics.findings import Refusal
from ..basics.libraries import require

Key = tuple[str, ...]
BOM = "\ufeff"


def parse(path: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix(BOM))
    except tomllib.TOMLDecodeError as error:
        raise Refusal("containerd_config_invalid", f"{path} is not valid TOML: {error}.") from error


def lookup(data: Any, key: Key) -> Any:
    for name in key:
        data = data.get(name) if isinstance(data, Mapping) else None
    return data


def set_keys(path: str, text: str, values: Mapping[Key, Any]) -> str:
    """Return the text with these values. Each way of editing is checked by parsing its result."""
    bom = BOM if text.startswith(BOM) else ""
    windows = "\r\n" in text and text.count("\r\n") == text.count("\n")
    edited = (text.replace("\r\n", "\n") if windows else text).removeprefix(BOM)
    for key, value in values.items():
        wanted = parse(path, edited)
        if lookup(wanted, key) == value:
            continue
        _assign(wanted, key, copy.deepcopy(value))
        attempt = next((each for each in _attempts(edited, key, value) if _reads_as(each, wanted)), None)
        if attempt is None:
            raise Refusal("containerd_change_unsafe", f"{'.'.join(key)} cannot be set in {path} as it is laid out.")
        edited = attempt
    return bom + (edited.replace("\n", "\r\n") if windows else edited)


def without_table(path: str, text: str, key: Key) -> str:
    """Return the text without one table. Its comments stay, since they may introduce what follows it."""
    wanted = parse(path, text)
    (lookup(wanted, key[:-1]) or {}).pop(key[-1], None)
    kept, inside = [], False
    for line in text.splitlines(keepends=True):
        if re.match(r"\s*\[", line):
            with suppress(tomllib.TOMLDecodeError):
                inside = lookup(tomllib.loads(line), key) is not None
        if not inside or line.lstrip().startswith("#"):
            kept.append(line)
    if not _reads_as("".join(kept).removeprefix(BOM), wanted):
        raise Refusal("containerd_change_unsafe", f"{'.'.join(key)} cannot be taken out of {path} as it is laid out.")
    return "".join(kept)


def _attempts(text: str, key: Key, value: Any) -> Iterator[str]:
    tomlkit = require("tomlkit")
    line = f"{tomlkit.key(key[-1]).as_string()} = {tomlkit.item(value).as_string()}\n"
    ended = text if text.endswith("\n") or not text else text + "\n"
    if len(key) == 1:
        version = re.search(r"^[ \t]*version[ \t]*=.*\n", ended, re.MULTILINE)
        at = version.end() if version else 0
        yield ended[:at] + line + ended[at:]
    else:
        header = f"[{'.'.join(tomlkit.key(name).as_string() for name in key[:-1])}]"
        yield f"{ended}  {line}"
        yield f"{ended}\n{header}\n  {line}"
    try:
        document = tomlkit.parse(text)
        _assign(document, key, value)
        yield tomlkit.dumps(document)
    except (tomlkit.exceptions.TOMLKitError, ValueError):
        return


def _assign(table: Any, key: Key, value: Any) -> None:
    for depth, name in enumerate(key[:-1]):
        if not isinstance(table.get(name), Mapping):
            for inner in reversed(key[depth + 1 :]):
                value = {inner: value}
            table[name] = value
            return
        table = table[name]
    if isinstance(value, list) and isinstance(table.get(key[-1]), list):
        # Item by item, so that comments inside the array stay.
        array = table[key[-1]]
        for item in [item for item in array if item not in value]:
            array.remove(item)
        array.extend([item for item in value if item not in array])
    if table.get(key[-1]) != value:
        table[key[-1]] = value


def _reads_as(text: str, wanted: dict[str, Any]) -> bool:
    try:
        return tomllib.loads(text) == wanted
    except tomllib.TOMLDecodeError:
        return False
