"""Reading values as people write them. Each parser takes the variable's name, for its message, and the value."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Refusal, one_line

Parser = Callable[[str, Any], Any]
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
LONGEST_SENTENCE = 500
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?"


def invalid(name: str, value: object, advice: str) -> Refusal:
    return Refusal("invalid_setting", f"{name} is {str(value)[:200]!r}.", remedy=advice)


def boolean(name: str, value: Any) -> bool:
    try:
        return TRUTHS[str(value).strip().lower()]
    except KeyError:
        raise invalid(name, value, "Write true or false.") from None


def seconds(name: str, value: Any) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,6}", str(value).strip()):
        raise invalid(name, value, "Write a whole number of seconds, 1 or more.")
    return int(str(value))


def count(name: str, value: Any) -> int:
    return int(matching(r"[0-9]{1,7}", "Write a whole number.")(name, value))


def delay(name: str, value: Any) -> int:
    return int(matching(r"[0-9]{1,8}", "Write a whole number of seconds.")(name, value))


def share_of(limit: str, total: int) -> int:
    """Turn what `share` read into a number of hosts. A percentage rounds down."""
    return total * int(limit[:-1]) // 100 if limit.endswith("%") else int(limit)


def text(name: str, value: Any) -> str:
    if isinstance(value, (Mapping, list, bool)) or not str(value).isprintable() or str(value).startswith("-"):
        raise invalid(name, value, "Write one line of text that does not start with a dash.")
    return str(value).strip()


def texts(name: str, value: Any) -> list[str]:
    return [text(name, each) for each in (value if isinstance(value, (list, tuple)) else [value])]


def controller_path(name: str, value: Any) -> str:
    return os.path.abspath(os.path.expanduser(text(name, value)))


def controller_file(name: str, value: Any) -> str:
    if not os.path.isfile(path := controller_path(name, value)):
        raise invalid(name, value, f"Name a file on the controller; there is none at {path}.")
    return path


def controller_paths(name: str, value: Any) -> list[str]:
    return [controller_path(name, each) for each in (value if isinstance(value, (list, tuple)) else [value])]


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
    known = matching("|".join(spelt), f"Write one of: {', '.join(choices)}.")
    return lambda name, value: spelt[known(name, str(value).lower())]


def chart_version(name: str, value: Any) -> str:
    return f"v{versions.three_part_version(name, value, 'v26.7.0')}"


def mapping(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        # The value is not quoted: it may hold secrets.
        raise Refusal("invalid_setting", f"{name} is not a mapping.", remedy="Write it as a YAML mapping.")
    plain: dict[str, Any] = json.loads(json.dumps(value, default=str))
    return plain


share = matching(r"[0-9]{1,7}|(100|[0-9]{1,2})%", 'Write a number of hosts, or a percentage such as "5%".')
positive_share = matching(r"0*[1-9][0-9]{0,6}|(100|[1-9][0-9]?)%", 'Write 1 or more, or a percentage such as "10%".')
request_id = matching(r"(?a)[\w.-]{1,63}", "Write up to 63 letters, digits, dots and dashes.")
kubernetes_name = matching(DNS_LABEL, "Write up to 53 lower-case letters, digits and dashes.")
dns_name = matching(rf"{DNS_LABEL}(\.{DNS_LABEL})*", "Write a lower-case DNS name, such as gpu.example.com.")
label_value = matching(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", "Write a label value, such as all-1g.10gb.")
registry = matching(r"[a-z0-9.-]+(:[0-9]+)?(/[\w.-]+)*", "Write a host and an optional path, without https://.")
