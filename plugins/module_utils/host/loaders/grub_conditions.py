"""GRUB's `test` command, which is also written as `[`."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable
from typing import Any

ON_TEXT: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ON_NUMBERS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ON_FILES: dict[str, Callable[[os.PathLike[str]], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-s": lambda path: os.path.isfile(path) and os.path.getsize(path) > 0,
}
UNSUPPORTED = ("-nt", "-ot", "-pgt", "-plt")


def evaluate(words: list[str], has_file: Callable[[str, str], bool]) -> bool:
    """Consume the words up to a closing parenthesis. `-a` binds more tightly than `-o`, and may be left out."""
    earlier, present, invert = False, None, False
    while words:
        word = words.pop(0)
        if len(words) > 1 and words[0] in ON_TEXT:
            value = ON_TEXT[words.pop(0)](word, words.pop(0))
        elif len(words) > 1 and words[0] in ON_NUMBERS:
            value = ON_NUMBERS[words.pop(0)](_number(word), _number(words.pop(0)))
        elif words and word in ON_FILES:
            value = has_file(word, words.pop(0))
        elif words and word in ("-n", "-z"):
            value = bool(words.pop(0)) == (word == "-n")
        elif word == ")":
            break
        elif word in ("!", "-a", "-o"):
            invert = word == "!" and not invert
            earlier, present = (earlier or bool(present), None) if word == "-o" else (earlier, present)
            continue
        else:
            value = evaluate(words, has_file) if word == "(" else bool(word)
        present, invert = present is not False and value != invert, False
    return earlier or bool(present)


def _number(word: str) -> int:
    found = re.match(r"-?[0-9]{1,18}", word)
    return int(found[0]) if found else 0
