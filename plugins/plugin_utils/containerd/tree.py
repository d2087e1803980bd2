"""The user's files of a configuration while they are edited: all but the nvidia drop-in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.containerd.inspection import Inspection
from . import schema
from .documents import Document
from .toml_edit import Key, lookup


@dataclass(frozen=True)
class Tree:
    files: tuple[Document, ...]
    """The root file, then its imports in load order."""

    @classmethod
    def of(cls, found: Inspection) -> Tree:
        others = (each for each in found.tree if each.path != found.drop_in.path)
        return cls(tuple(Document(each.path, each.text or "", found.major) for each in others))

    @property
    def root(self) -> Document:
        return self.files[0]

    @property
    def texts(self) -> dict[str, str]:
        return {each.path: each.text for each in self.files}

    def having(self, edited: Document) -> Tree:
        return replace(self, files=tuple(edited if each.path == edited.path else each for each in self.files))

    def home(self, key: Key) -> Document:
        """Return the file whose value for this key counts, or would count."""
        if self.root.major == 1 and len(key) > 2 and key[0].lower() == "plugins":
            key = key[:2]  # An import replaces a plugin's whole table.
        return next((each for each in reversed(self.files) if each.places(key)), self.root)

    def get(self, key: Key) -> Any:
        return self.home(key).get(key)

    def set(self, values: Mapping[Key, Any], dump: Mapping[str, Any]) -> Tree:
        """Set each key where it counts. `dump` is that of these files."""
        handlers = schema.handlers_table(2)
        names_one = any([name.lower() for name in key[: len(handlers)]] == list(handlers) for key in values)
        if self.root.major == 1 and names_one and not self.get(handlers):
            # On 1.x naming any handler drops the built-in runc, so it is spelt out as well.
            built_in = schema.flatten(lookup(dump, handlers) or {}, handlers)
            values = {key: value for key, value in built_in if value or "options" in key} | dict(values)
        edited = self
        for key, value in values.items():
            edited = edited.having(edited.home(key).set({key: value}))
        return edited
