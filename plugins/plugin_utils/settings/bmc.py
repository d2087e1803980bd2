"""Parsers of the variables that name a host's BMC. No refusal quotes a value, since any may hold a password."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.basics.findings import Refusal

ADDRESS = re.compile(
    r"(?:(?P<scheme>https?|ipmi)://)?(?P<host>\w[\w.-]*|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?(?:/|/redfish/v1/?)?",
    re.ASCII | re.IGNORECASE,
)


def address(name: str, value: Any) -> str:
    """Return it as scheme://host, with the port if one is given."""
    parts = ADDRESS.fullmatch(value.strip()) if isinstance(value, str) else None
    if not parts or not 0 < int(parts["port"] or 1) < 65536:
        remedy = "Write it as in https://bmc-07.example.com or ipmi://10.0.0.7, with no user name or password."
        raise Refusal("invalid_setting", f"{name} is not the address of a BMC.", remedy=remedy)
    return f"{parts['scheme'] or 'https'}://{parts['host']}{':' + parts['port'] if parts['port'] else ''}".lower()


def login(name: str, value: Any) -> str:
    # YAML reads 0123 as 83, and a wrong password counts against the account.
    if isinstance(value, (int, float, list, dict)) or not str(value).isprintable():
        raise Refusal("invalid_setting", f"{name} is not one line of text.", remedy="Put it in quotes.")
    return str(value)
