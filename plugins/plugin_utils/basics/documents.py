"""YAML files from the user's project, read as data and within bounds. Nothing in them is a template."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.basics.findings import Refusal, quote

MOST_BYTES = 1024 * 1024
MOST_VALUES = 500_000
MOST_DEPTH = 64
NULLS = ("", "~", "null", "Null", "NULL")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def typed(text: str) -> Any:
    """A number that would not be written back the same, such as the version 1.20, stays text."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]{1,15}\.[0-9]{1,15}", text) and str(float(text)) == text:
        return float(text)
    return BOOLEANS.get(text.lower(), text)


def unreadable(path: Path, error: OSError) -> Refusal:
    return _invalid(f"{path} cannot be read: {error.strerror}.", "Check the path, on the controller.")


def _invalid(evidence: str, remedy: str) -> Refusal:
    return Refusal("invalid_setting", evidence, remedy=remedy)


class Reader:
    """Builds documents from YAML's events.

    PyYAML's loaders would turn 595.80 into 595.8, keep the last of two equal keys, and put no bound on nesting.
    """

    def __init__(self, plain: Callable[[str], Any] = str) -> None:
        """`plain` reads each scalar that has no quotes."""
        self._plain = plain
        self._values = 0
        """How many values all files so far would hold with their aliases written out."""

    def documents(self, file: Path) -> list[Any]:
        self._file = file
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._events = yaml.parse(_content(file), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
            return [self._build(next(self._events), 0) for _ in starts]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise _invalid(
                f"{file}, line {line}: {error.problem}.", "Correct the YAML, and indent with plain spaces."
            ) from error
        except yaml.YAMLError as error:
            raise _invalid(f"{file} is not text: {quote(str(error))}.", "Save it as UTF-8.") from error

    def _build(self, event: Any, depth: int) -> Any:
        before = self._values
        if depth > MOST_DEPTH:
            raise self._refusal(event, f"values are nested more than {MOST_DEPTH} deep", "Flatten the file.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(event, "an alias has no complete anchor above it", "Write the value out.")
            value, size = self._anchors[event.anchor]
            self._count(event, size)
            return value
        self._count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else None if event.value in NULLS else self._plain(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._build(each, depth + 1) for each in self._members()]
        else:
            value = self._build_mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _build_mapping(self, start: Any, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._members():
            key = event.value.strip() if isinstance(event, yaml.ScalarEvent) else self._build(event, depth)
            if not isinstance(key, str):
                raise self._refusal(event, "a key is not text", "Write it out plainly: the file is not a template.")
            if key in mapping:
                raise self._refusal(event, f"{quote(key)} appears twice", "Keep one, or put --- between two documents.")
            mapping[key] = self._build(next(self._events), depth)
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise self._refusal(start, "<< is given something other than a mapping", "Correct the YAML.")
            for key, value in base.items():
                mapping.setdefault(key, value)
        return mapping

    def _members(self) -> Iterator[Any]:
        return itertools.takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events)

    def _count(self, event: Any, size: int) -> None:
        self._values += size
        if self._values > MOST_VALUES:
            cause = f"with aliases written out, the files hold more than {MOST_VALUES} values"
            raise self._refusal(event, cause, "Do without nested aliases.")

    def _refusal(self, event: Any, cause: str, remedy: str) -> Refusal:
        return _invalid(f"{self._file}, line {event.start_mark.line + 1}: {cause}.", remedy)


def _content(file: Path) -> bytes:
    try:
        # Opening a pipe would wait for ever.
        if file.exists() and not file.is_file():
            raise _invalid(f"{file} is not a plain file.", "Name a YAML file.")
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise unreadable(file, error) from error
    if len(content) > MOST_BYTES:
        raise _invalid(f"{file} is larger than 1 MiB.", "Split it.")
    return content
