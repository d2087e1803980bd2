"""The release's values as --diff shows them. That goes to logs, so text is hidden unless it is known to be harmless."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

import yaml

from .neighbours import LEFT_OUT
from .values import IMAGE_KEYS, Path, Values

HIDDEN, CHANGED = "(hidden)", "(hidden, changed)"
HARMLESS_KEYS = frozenset(
    {
        *IMAGE_KEYS,
        *"""tag registry pullPolicy name namespace secretName configMapName priorityClassName runtimeClass
        defaultRuntime kind apiVersion type strategy updateStrategy maxUnavailable interval level""".split(),
    }
)
HARMLESS_SECTIONS = frozenset(
    "nodeSelector selector matchLabels labels additionalLabels affinity tolerations resources".split()
)
HARMLESS_PATHS = (("devicePlugin", "config"), ("migManager", "config"), LEFT_OUT)
# The keys of a Secret or a ConfigMap are its author's, and say nothing of what they hold.
PAYLOADS = frozenset({"data", "stringData"})
ENVIRONMENT = re.compile(r"env(s|vars)?$", re.IGNORECASE)
PLAIN = re.compile(r"-?[0-9]{1,9}(\.[0-9]{1,9})?|true|false", re.IGNORECASE)
# Below such a name, even a number is hidden.
SECRET_NAME = re.compile(
    r"pass(w|phrase|$)|pwd|token|credential|(api|access|private|license)_?key|_(key|pin)$"
    r"|(?<!pull)secret(?!name|(key)?ref)",
    re.IGNORECASE,
)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def render(old: Values, new: Values) -> tuple[str, str]:
    """Return both as YAML. A hidden value that differs is marked in the second."""
    old, new = json.loads(json.dumps([old, new]))  # Ansible's strings are of types that PyYAML refuses.
    before, after = _masked(old, old, ()), _masked(new, old, ())
    return _text(before), _text(after)


def _text(values: Values) -> str:
    return yaml.dump({"values": values}, Dumper=_Dumper, width=1000)


def _masked(value: Any, earlier: Any, path: Path, entry: str = "") -> Any:
    """`entry` is the name of the list's item that holds the value, such as an environment variable's."""
    if isinstance(value, dict):
        known = earlier if isinstance(earlier, dict) else {}
        return {
            _without_logins(key): _masked(item, known.get(key), (*path, key), "" if key == "name" else entry)
            for key, item in value.items()
        }
    if isinstance(value, list):
        known = _by_name(earlier) if isinstance(earlier, list) else {}
        return [_masked(item, known.get(key), path, key[0] or entry) for key, item in _by_name(value).items()]
    shown = _shown(value, path, entry)
    if shown == value or earlier in (None, value):
        return shown
    return CHANGED if shown == HIDDEN else f"{shown} (changed)"


def _by_name(items: list[Any]) -> dict[Any, Any]:
    """Key each item by its name and its place among its namesakes, so that a new one does not shift the others."""
    seen: Counter[str] = Counter()
    keyed = {}
    for item in items:
        name = str(item.get("name", "")) if isinstance(item, dict) else ""
        seen[name] += 1
        keyed[name, seen[name]] = item
    return keyed


def _shown(value: Any, path: Path, entry: str) -> Any:
    if value is None or isinstance(value, bool) or value == "":
        return value
    is_ours = any(path[: len(each)] == each for each in HARMLESS_PATHS)
    if any(map(SECRET_NAME.search, (*path, entry))) or (PAYLOADS.intersection(path) and not is_ours):
        return HIDDEN
    if not isinstance(value, str):
        return value
    if is_ours or HARMLESS_SECTIONS.intersection(path):
        return _without_logins(value)
    if any(map(ENVIRONMENT.search, path)) and path[-1] != "name":
        return value if PLAIN.fullmatch(value) else HIDDEN
    return _without_logins(value) if path[-1] in HARMLESS_KEYS else HIDDEN


def _without_logins(text: str) -> str:
    """An image's address has no scheme, and a query can hold a token."""
    return re.sub(r"\?.+", "?***", re.sub(r"(?m)^(\w+://)?.*@(?!sha256:)", r"\1***@", text))
