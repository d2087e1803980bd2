"""Nested mappings, as YAML gives them."""

from __future__ import annotations

from typing import Any


def merged(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    both = {name for name in change if isinstance(change[name], dict) and isinstance(base.get(name), dict)}
    return base | {name: merged(base[name], value) if name in both else value for name, value in change.items()}
