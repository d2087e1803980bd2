"""A GRUB menu, and how `default` and `fallback` name its entries."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .grub_script import Statement, Unreadable

WITH_VALUE = ("--class", "--users", "--hotkey", "--id", "--source")


@dataclass(frozen=True)
class Item:
    title: str
    id: str
    arguments: list[str]
    restricted: bool
    statement: Statement

    @classmethod
    def of(cls, statement: Statement, arguments: list[str]) -> Item:
        options, plain, words = {}, [], iter(arguments)
        for word in words:
            name, equals, value = word.partition("=")
            if name.startswith("--"):
                options[name] = value if equals or name not in WITH_VALUE else next(words, "")
            else:
                plain.append(word)
        if not plain or not statement.blocks:
            raise Unreadable("a menu entry lacks its title or its body")
        restricted = bool(options.get("--users")) or "--unrestricted" not in options
        return cls(plain[0], options.get("--id", plain[0]), plain, restricted, statement)

    @property
    def is_submenu(self) -> bool:
        return self.statement.words[0] == "submenu"


def split(default: str) -> tuple[str, str]:
    """Return what a default names in this menu, and what in the submenu. A doubled > stands for itself."""
    found = re.match(r"((?:[^>]|>>)*)>?(.*)", default, re.DOTALL)
    return (found[1].replace(">>", ">"), found[2]) if found else ("", "")


def choose(menu: list[Item], default: str, red_hat: bool) -> Item | None:
    """Upstream reads whatever begins with a digit as a position. Red Hat's ids can, so it tries them first."""
    name = split(default)[0]
    number = re.fullmatch(r"([0-9]{1,9})", default) if red_hat else re.match(r"\s*([0-9]{1,18})", default)
    by_position = menu[int(number[1]) :][:1] if number else []
    if red_hat:
        matches = [each for each in menu if each.id == name] + [each for each in menu if each.title == name]
        return next(iter(matches + by_position), None)
    return next(iter(by_position if number else [each for each in menu if name in (each.id, each.title)]), None)


def fallbacks(menu: list[Item], fallback: str, red_hat: bool) -> list[Item]:
    """Upstream takes only positions here."""
    found = []
    for word in fallback.split():
        if not (item := choose(menu, word, red_hat) if red_hat or word[0].isdigit() else None):
            break
        found.append(item)
    return found
