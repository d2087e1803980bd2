"""Dataclasses to JSON-ready data and back, for records, module results and registered state."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, TypeVar

T = TypeVar("T")


def dump(value: Any) -> Any:
    if isinstance(value, (str, int, float)) or value is None:
        return value
    if dataclasses.is_dataclass(value):
        return {name: dump(getattr(value, name)) for name in _loaders(value.__class__)}
    if isinstance(value, dict):
        return {key: dump(item) for key, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, (list, tuple)) else value


def load(cls: type[T], data: Any) -> T:
    """Build a dataclass from what `dump` gave. Absent fields take their defaults; unknown ones are ignored."""
    loaders = _loaders(cls).items()  # type: ignore[arg-type]
    return cls(**{name: loader(data[name]) if loader else data[name] for name, loader in loaders if name in data})


@cache  # Each round of maintenance loads every host's state.
def _loaders(cls: Any) -> dict[str, Callable[[Any], Any] | None]:
    names = vars(sys.modules[cls.__module__])
    return {each.name: _loader(str(each.type), names) for each in dataclasses.fields(cls)}


def _loader(annotation: str, names: dict[str, Any]) -> Callable[[Any], Any] | None:
    """Return None for a type that JSON holds as it is."""
    # Annotations are read as text, because Python 3.9 cannot evaluate `X | None`.
    annotation = annotation.removesuffix(" | None")
    if annotation.startswith("list["):
        item = _loader(annotation[5:-1], names)
        return lambda data: None if data is None else [item(each) if item else each for each in data]
    if annotation.startswith("dict[str, "):
        item = _loader(annotation[10:-1], names)
        return lambda data: None if data is None else {key: item(each) if item else each for key, each in data.items()}
    first, *rest = annotation.split(".")
    target = reduce(getattr, rest, names.get(first))
    if isinstance(target, type) and dataclasses.is_dataclass(target):
        return lambda data: None if data is None else load(target, data)
    return None
