"""Reading values as people write them. Each parser takes the variable's name, for its message, and the value."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Refusal, one_line, shown

Parser = Callable[[str, Any], Any]
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
LONGEST_SENTENCE = 500
LONGEST_LINE = 4096
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?"


def invalid(name: str, value: object, advice: str) -> Refusal:
    return Refusal("invalid_setting", f"{name} is {shown(value)}.", remedy=advice)


def boolean(name: str, value: Any) -> bool:
    try:
        return TRUTHS[str(value).strip().lower()]
    except KeyError:
        raise invalid(name, value, "Write true or false.") from None


def seconds(name: str, value: Any) -> int:
    if not re.fullmatch(r"0{0,9}[1-9][0-9]{0,6}", str(value).strip()):
        raise invalid(name, value, "Write a whole number of seconds, 1 or more.")
    return int(str(value).strip())


def count(name: str, value: Any) -> int:
    return int(matching(r"[0-9]{1,7}", "Write a whole number.")(name, value))


def one_to_ten(name: str, value: Any) -> int:
    return int(matching(r"[1-9]|10", "Write a whole number from 1 to 10.")(name, value))


def mebibytes(name: str, value: Any) -> int:
    return int(matching(r"[1-9][0-9]{0,2}", "Write a whole number of MiB, from 1 to 999.")(name, value))


def delay(name: str, value: Any) -> int:
    return int(matching(r"[0-9]{1,8}", "Write a whole number of seconds.")(name, value))


def share_of(limit: str, total: int) -> int:
    """Turn what `share` read into a number of hosts. A percentage rounds down."""
    return total * int(limit[:-1]) // 100 if limit.endswith("%") else int(limit)


def text(name: str, value: Any) -> str:
    line = str(value).strip()
    if isinstance(value, (Mapping, list, bool)) or not line.isprintable() or line.startswith("-"):
        raise invalid(name, value, "Write one line of text that does not start with a dash.")
    if len(line) > LONGEST_LINE:
        raise invalid(name, value, f"Write at most {LONGEST_LINE} characters.")
    return line


def texts(name: str, value: Any) -> list[str]:
    """Read a list. An AWX survey and `-e name=...` give it as text: an item on each line, or in brackets."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[\s*(['\"].*)?\]\s*", value, re.DOTALL):
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(value.strip())
    items = value if isinstance(value, (list, tuple)) else [value]
    lines = [line for each in items for line in (_lines(each) if isinstance(each, str) else [each])]
    return [text(name, each) for each in lines if each not in (None, "")]


def _lines(written: str) -> list[str]:
    """The lines may have been copied from a YAML list."""
    lines = (line.strip().removeprefix("- ").strip() for line in written.splitlines())
    return [re.sub(r"""^(['"])([^'"#]*)\1$""", r"\2", line).strip() for line in lines if not line.startswith("# ")]


def names(name: str, value: Any) -> list[str]:
    """Read a list of items that have no commas of their own."""
    if isinstance(value, str):
        value = re.sub(r"(?s)^\[([^'\"]*)\]$", r"\1", value.strip())
    return texts(name, [part for each in texts(name, value) for part in each.split(",")])


def controller_path(name: str, value: Any) -> str:
    if "://" in (path := text(name, value)):
        raise invalid(name, value, "Write a path on the controller, not a URL.")
    return os.path.abspath(os.path.expanduser(path))


def controller_file(name: str, value: Any) -> str:
    if not os.path.isfile(path := controller_path(name, value)):
        raise invalid(name, value, f"Name a file on the controller; there is none at {shown(path)}.")
    return path


def controller_paths(name: str, value: Any) -> list[str]:
    return [controller_path(name, each) for each in texts(name, value)]


def sentence(name: str, value: Any) -> str:
    words = " ".join(str(value).split())
    if isinstance(value, (Mapping, list)) or len(words) > LONGEST_SENTENCE or one_line(words) != words:
        raise invalid(name, value, f"Write plain text of at most {LONGEST_SENTENCE} characters.")
    return words


def host_path(name: str, value: Any) -> str:
    if not text(name, value).startswith("/"):
        raise invalid(name, value, "Write an absolute path.")
    return text(name, value)


def matching(pattern: str, advice: str) -> Parser:
    def parse(name: str, value: Any) -> str:
        if not re.fullmatch(pattern, str(value).strip()):
            raise invalid(name, value, advice)
        return str(value).strip()

    return parse


def one_of(*choices: str) -> Parser:
    spelt = {each.lower(): each for each in choices}

    def parse(name: str, value: Any) -> str:
        if (word := str(value).strip().lower()) not in spelt:
            raise invalid(name, value, f"Write one of: {', '.join(choices)}.")
        return spelt[word]

    return parse


def any_of(*choices: str) -> Parser:
    one = one_of(*choices)
    return lambda name, value: list(dict.fromkeys(one(name, each) for each in names(name, value)))


def percentage(name: str, value: Any) -> int:
    return int(matching(r"[1-9][0-9]?%?", 'Write a percentage from 1 to 99, such as "10%".')(name, value).rstrip("%"))


def chart_version(name: str, value: Any) -> str:
    return f"v{versions.three_part_version(name, value, 'v26.7.0')}"


def mapping(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        # The value is not quoted: it may hold secrets.
        raise Refusal("invalid_setting", f"{name} is not a mapping.", remedy="Write it as a YAML mapping.")
    try:
        plain: dict[str, Any] = json.loads(json.dumps(_plain(value), ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError):
        evidence = f"{name} holds something that Helm cannot take, such as binary data, a set or .inf."
        raise Refusal("invalid_setting", evidence, remedy="Write that value as text, in quotes.") from None
    return plain


def _plain(value: Any) -> Any:
    """YAML makes a date of 2026-01-01, also as a key."""
    if isinstance(value, Mapping):
        return {str(key) if isinstance(key, (date, tuple)) else key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    return value if isinstance(value, (int, float, bytes, set, type(None))) else str(value)


share = matching(r"[0-9]{1,7}|(100|[0-9]{1,2})%", 'Write a number of hosts, or a percentage such as "5%".')
positive_share = matching(
    r"0{0,9}[1-9][0-9]{0,6}|(100|[1-9][0-9]?)%", 'Write 1 or more, or a percentage such as "10%".'
)
request_id = matching(r"(?a)[\w.-]{1,63}", "Write up to 63 letters, digits, dots and dashes.")
kubernetes_name = matching(DNS_LABEL, "Write up to 53 lower-case letters, digits and dashes.")
dns_name = matching(rf"{DNS_LABEL}(\.{DNS_LABEL})*", "Write a lower-case DNS name, such as gpu.example.com.")
label_value = matching(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", "Write a label value, such as all-1g.10gb.")
registry = matching(r"[a-z0-9.-]+(:[0-9]+)?(/[\w.-]+)*", "Write a host and an optional path, without https://.")
