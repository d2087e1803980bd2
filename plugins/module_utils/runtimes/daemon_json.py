"""Docker's daemon.json: setting a few keys, taking them out again, and showing it without its secrets. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

Settings = dict[str, Any]
# Log drivers' tokens and proxies' passwords can be under any other key.
PUBLIC = ("runtimes.nvidia", "default-runtime", "features", "live-restore")


def parse(text: str | None) -> Settings:
    """Raise ValueError for what Docker would not read, or what could not be written back whole."""
    body = (text or "").removeprefix("\ufeff").strip()
    settings = json.loads(body, object_pairs_hook=_without_repeats) if body else {}
    if not isinstance(settings, dict):
        raise ValueError("it is no JSON object")
    for name in ("runtimes", "features"):
        if not isinstance(settings.get(name), (dict, type(None))):
            raise ValueError(f"{name} is no JSON object")
    return settings


def get(settings: Settings, key: str) -> Any:
    """A key is a name, or a table's name, a dot and a name. None means that it is absent."""
    table, _dot, name = key.partition(".")
    return (settings.get(table) or {}).get(name) if name else settings.get(key)


def edited(text: str | None, changes: Mapping[str, Any]) -> str | None:
    """Set these keys, or remove them for None. The order and the indentation stay."""
    settings = parse(text)
    if all(get(settings, key) == value for key, value in changes.items()):
        return text
    for key, value in changes.items():
        table, _dot, name = key.partition(".")
        if name:
            value = _with(settings.get(table) or {}, name, value) or None
        settings = _with(settings, table, value)
    indent = re.search(r'\n([ \t]+)"', text or "")
    return json.dumps(settings, indent=indent[1] if indent else 4, ensure_ascii=False) + "\n"


def noted(notes: Mapping[str, Any], settings: Settings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return, for each key that the collection has set, the user's former value and its own."""
    known = dict(notes)
    for key, value in changes.items():
        if (present := get(settings, key)) != value:
            former, ours = known.get(key, (present, present))
            known[key] = [former if present == ours else present, value]
    return known


def reverted(text: str | None, notes: Mapping[str, Any]) -> str | None:
    """Give each key that still has the collection's value its former one."""
    settings = parse(text)
    changes = {key: former for key, (former, ours) in notes.items() if get(settings, key) == ours}
    default = changes.get("default-runtime", settings.get("default-runtime"))
    if default == "nvidia" and changes.get("runtimes.nvidia", "") is None:
        changes["default-runtime"] = None  # Docker does not start with a default that it does not have.
    return edited(text, changes)


def same(first: str | None, second: str | None) -> bool:
    """Tell whether both say the same. An empty table says nothing."""
    one, other = (
        {key: value for key, value in parse(each).items() if value not in ({}, None)} for each in (first, second)
    )
    return one == other


def shown(text: str) -> str:
    def hidden(key: str, value: Any) -> Any:
        if key == "runtimes" and value:
            return {name: hidden(f"{key}.{name}", each) for name, each in value.items()}
        return value if key in PUBLIC else "(hidden)"

    return json.dumps({key: hidden(key, value) for key, value in parse(text).items()}, indent=4) + "\n"


def _with(table: Settings, name: str, value: Any) -> Settings:
    return {key: each for key, each in table.items() if key != name} if value is None else table | {name: value}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Settings:
    table: Settings = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"it has the key {key!r} twice")
        table[key] = value
    return table
