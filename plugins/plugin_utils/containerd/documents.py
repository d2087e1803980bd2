"""One configuration file, whose keys are read and set as a release of containerd spells them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...module_utils.containerd import keys
from ...module_utils.containerd.dumps import CRI_PLUGINS
from . import toml_edit
from .toml_edit import Key


@dataclass(frozen=True)
class Document:
    path: str
    text: str
    major: int

    @cached_property
    def data(self) -> dict[str, Any]:
        return toml_edit.parse(self.path, self.text)

    @property
    def version(self) -> int:
        version = self.get(("version",))
        return version if isinstance(version, int) else 0

    def get(self, key: Key) -> Any:
        places = self.places(key)
        return toml_edit.lookup(self.data, places[-1]) if places else None

    def places(self, key: Key) -> list[Key]:
        """Return where the file has this key, with the place that counts last."""
        found: list[Key] = [()]
        for depth in range(len(key)):
            found = [(*place, name) for place in found for name in self._spellings(place, key[: depth + 1])]
            found = found if self.major >= 2 else found[-1:]  # 2.x merges the tables that 1.x would choose from.
        return found

    def set(self, values: Mapping[Key, Any]) -> Document:
        edited = self
        for key, value in values.items():
            places = edited.places(key) or [edited._new_place(key)]
            edited = edited.set_exactly(dict.fromkeys(places, value))
        return edited

    def set_exactly(self, values: Mapping[Key, Any]) -> Document:
        return replace(self, text=toml_edit.set_keys(self.path, self.text, values))

    def without_table(self, key: Key) -> Document:
        text = self.text
        for place in self.places(key):
            text = toml_edit.without_table(self.path, text, place)
        return replace(self, text=text)

    def _new_place(self, key: Key) -> Key:
        # On 1.x a second table in the usual spelling would hide the one that is there.
        depth = next(depth for depth in reversed(range(len(key))) if self.places(key[:depth]))
        return (*self.places(key[:depth])[-1], *key[depth:])

    def _spellings(self, place: Key, key: Key) -> list[str]:
        table = toml_edit.lookup(self.data, place)
        names = list(table) if isinstance(table, Mapping) else []
        if not _is_field(key):
            return [name for name in names if name == key[-1]]
        return keys.spellings(key[-1], sorted(names) if place else names, self.major)


def _is_field(key: Key) -> bool:
    """Tell whether the key's last part is known to name a struct's field, and not a map's key."""
    if len(key) == 1:
        return True
    if key[0].lower() != "plugins" or key[1] not in CRI_PLUGINS:
        return False
    inner = [name.lower() for name in key[2:]]
    if inner[:2] == ["containerd", "runtimes"]:
        return len(inner) != 3  # The handler's name
    return len(inner) in (1, 2)
