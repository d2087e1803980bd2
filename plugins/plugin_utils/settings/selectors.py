"""Label selectors, as kubectl writes them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..basics import parsers

KEY, VALUE = r"(?:[a-z0-9.-]+/)?[A-Za-z0-9][\w.-]*", r"[\w.-]*"
TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{KEY})|(?P<key>{KEY})"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{VALUE})|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]+)\))?)\s*",
    re.ASCII,
)


def parse(name: str, value: Any) -> str:
    text = parsers.text(name, value)
    if not all(map(TERM.fullmatch, _terms(text))):
        raise parsers.invalid(name, value, 'Write a label selector, as in "tier=batch" or "team in (a,b)".')
    return text


def parse_list(name: str, value: Any) -> list[str]:
    return [parse(name, each) for each in parsers.texts(name, value)]


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    """An empty selector matches nothing."""
    return all((term := TERM.fullmatch(each)) and _holds(term, labels) for each in _terms(selector))


def _terms(selector: str) -> list[str]:
    return re.split(r",(?![^()]*\))", selector)


def _holds(term: re.Match[str], labels: Mapping[str, str]) -> bool:
    if term["absent"]:
        return term["absent"] not in labels
    if not term["sign"] and not term["word"]:
        return term["key"] in labels
    values = [each.strip() for each in term["values"].split(",")] if term["word"] else [term["value"]]
    return (labels.get(term["key"]) in values) != ((term["sign"] or term["word"]) in ("!=", "notin"))
