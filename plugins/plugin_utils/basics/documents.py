"""YAML files from the user's project, read as data and within bounds. Nothing in them is a template."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ...module_utils.basics.findings import Refusal, quote, shown
from .bounds import MOST_DEPTH, MOST_TEXT, MOST_VALUES

MOST_BYTES = 1024 * 1024
VAULT_REMEDY = "Give secret values in an inventory variable, where Ansible decrypts them."
NULLS = ("", "~", "null", "Null", "NULL")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
STANDARD = "tag:yaml.org,2002:"
TEXT_TAGS = ("!", f"{STANDARD}str", f"{STANDARD}timestamp")
TYPE_TAGS = {f"{STANDARD}int": (int,), f"{STANDARD}float": (int, float), f"{STANDARD}bool": (bool,)}
NULL_TAG = f"{STANDARD}null"
# Nothing here is a template, so Ansible's !unsafe changes nothing.
IDLE_TAGS = (None, "!unsafe", f"{STANDARD}map", f"{STANDARD}seq", f"{STANDARD}merge")
# Text copied from a web page has spaces that YAML takes for letters.
ODD_SPACE = r"([^\S\x00-\x7f]|\u200b)"
MEANT_AS_SYNTAX = re.compile(rf"(?:^-|:){ODD_SPACE}|{ODD_SPACE}#")


def typed(text: str) -> Any:
    """A number that would not be written back the same, such as the version 1.20, stays text."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]{1,15}\.[0-9]{1,15}", text) and str(float(text)) == text:
        return float(text)
    return BOOLEANS.get(text.lower(), text)


def unreadable(path: Path, error: OSError) -> Refusal:
    return _invalid(f"{shown(path)[1:-1]} cannot be read: {error.strerror}.", "Check the path, on the controller.")


def _invalid(evidence: str, remedy: str) -> Refusal:
    return Refusal("invalid_setting", evidence, remedy=remedy)


class Anchor(NamedTuple):
    value: Any
    values: int
    text: int
    height: int


class Reader:
    """Builds documents from YAML's events.

    PyYAML's loaders would turn 595.80 into 595.8, keep the last of two equal keys, and put no bound on nesting.
    """

    def __init__(self, plain: Callable[[str], Any] = str) -> None:
        """`plain` reads each scalar that has no quotes."""
        self._plain = plain
        self._values = 0
        """How many values all files so far would hold with their aliases written out."""
        self._text = self._aliased_text = self._deepest = 0

    def documents(self, file: Path) -> list[Any]:
        self._file = file
        self._anchors: dict[str, Anchor] = {}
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
        if isinstance(event, yaml.AliasEvent):
            if not (anchor := self._anchors.get(event.anchor or "")):
                raise self._refusal(event, "an alias has no complete anchor above it", "Write the value out.")
            self._aliased_text += anchor.text
            self._count(event, anchor.values, anchor.text, depth + anchor.height)
            return anchor.value
        values, text, deepest, self._deepest = self._values, self._text, self._deepest, depth
        self._check_tag(event)
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._build(each, depth + 1) for each in self._members()]
        else:
            value = self._build_mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = Anchor(value, self._values - values, self._text - text, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _scalar(self, event: Any) -> Any:
        self._check_spaces(event, MEANT_AS_SYNTAX)
        text = event.value if event.style else event.value.strip()
        if event.tag in TYPE_TAGS:
            value = self._plain(text)
            if self._plain is not str and type(value) not in TYPE_TAGS[event.tag]:
                raise self._refusal(event, "a value does not fit its tag", "Write it plainly, as in 1.2 or true.")
            return value
        if event.tag in TEXT_TAGS or (event.style and event.tag != NULL_TAG):
            return text
        return None if text in NULLS or event.tag == NULL_TAG else self._plain(text)

    def _key(self, event: Any, mapping: Any) -> str:
        self._check_tag(event)
        self._check_spaces(event, MEANT_AS_SYNTAX)
        if not mapping.flow_style:  # As an indent, such a space puts the key on another level.
            self._check_spaces(event, re.compile(f"^{ODD_SPACE}"))
        self._text += len(event.value)
        return str(event.value).strip()

    def _check_tag(self, event: Any) -> None:
        if event.tag not in (*IDLE_TAGS, *TEXT_TAGS, *TYPE_TAGS, NULL_TAG):
            cause = f"the tag {shown(event.tag.replace(STANDARD, '!!'))} cannot be read here"
            raise self._refusal(event, cause, VAULT_REMEDY if "vault" in event.tag else "Write the value without it.")

    def _check_spaces(self, event: Any, misplaced: re.Pattern[str]) -> None:
        if not event.style and (found := misplaced.search(event.value)):
            cause = f"U+{ord(found[found.lastindex or 0]):04X} looks like a space, but is none to YAML"
            raise self._refusal(event, cause, "Type a plain space there, or put the text in quotes.")

    def _build_mapping(self, start: Any, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._members():
            key = self._key(event, start) if isinstance(event, yaml.ScalarEvent) else self._build(event, depth)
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

    def _count(self, event: Any, values: int, text: int, depth: int) -> None:
        self._values, self._text, self._deepest = self._values + values, self._text + text, max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise self._refusal(event, f"values are nested more than {MOST_DEPTH} deep", "Flatten the file.")
        if self._values > MOST_VALUES or self._aliased_text > MOST_TEXT:
            cause = f"with aliases written out, the files hold more than {MOST_VALUES} values or {MOST_TEXT} characters"
            raise self._refusal(event, cause, "Use fewer aliases.")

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
    if content.startswith(b"$ANSIBLE_VAULT;"):
        raise _invalid(f"{file} is encrypted, and is read as plain YAML.", VAULT_REMEDY)
    if len(content) > MOST_BYTES:
        raise _invalid(f"{file} is larger than 1 MiB.", "Split it.")
    return content
