"""Dataclasses to JSON-ready data and back, for records, module results and registered state."""

from __future__ import annotations

import dataclasses
import sys
from functools import reduce
from typing import Any, TypeVar

T = TypeVar("T")


def dump(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: dump(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: dump(item) for key, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, (list, tuple)) else value


def load(cls: type[T], data: Any) -> T:
    """Build a dataclass from what `dump` gave. Absent fields take their defaults; unknown ones are ignored."""
    names = vars(sys.modules[cls.__module__])
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    return cls(**{each.name: _value(str(each.type), data[each.name], names) for each in fields if each.name in data})


def _value(annotation: str, data: Any, names: dict[str, Any]) -> Any:
    # Annotations are read as text, because Python 3.9 cannot evaluate `X | None`.
    if data is None:
        return None
    annotation = annotation.removesuffix(" | None")
    if annotation.startswith("list["):
        return [_value(annotation[5:-1], item, names) for item in data]
    if annotation.startswith("dict[str, "):
        return {key: _value(annotation[10:-1], item, names) for key, item in data.items()}
    first, *rest = annotation.split(".")
    target = reduce(getattr, rest, names.get(first))
    return load(target, data) if isinstance(target, type) and dataclasses.is_dataclass(target) else data
