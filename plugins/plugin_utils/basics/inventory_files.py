"""Inventory files that Ansible's own plugins drop or misread, because of how they were saved."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

SUFFIXES = ("", ".ini", ".yml", ".yaml", ".json")
VARIABLE_FOLDERS = {"group_vars", "host_vars"}
CONTENT = re.compile(r"^[ \t]*[^#%\s]", re.MULTILINE)


@dataclass(frozen=True)
class Mended:
    cause: str
    plugin: str
    """Which of Ansible's own plugins reads the documents."""
    documents: list[str]


def among(sources: Iterable[str]) -> Iterator[Path]:
    """Yield the files of these inventory sources, which may also be folders or lists of hosts."""
    for source in map(Path, sources):
        yield source
        with suppress(OSError):  # A long list of hosts is no path.
            for path in sorted(source.rglob("*")):
                if not any(part in VARIABLE_FOLDERS or part[0] == "." for part in path.relative_to(source).parts):
                    yield path


def mend(path: Path) -> Mended | None:
    """Return None for a file that needs no help, or that none would make readable."""
    try:
        content = path.read_bytes() if path.suffix in SUFFIXES and path.is_file() else b""
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except (OSError, UnicodeError):
        return None
    has_mark = is_wide or content.startswith(codecs.BOM_UTF8)
    # This spares a large inventory a second parse.
    if not has_mark and not CONTENT.search(text.rpartition("\n---")[0]):
        return None
    documents = [] if path.suffix == ".ini" else _yaml_documents(text)
    if not documents:
        is_ini = has_mark and path.suffix in ("", ".ini")
        return Mended("starts with a byte-order mark", "ini", [text]) if is_ini else None
    if is_wide or len(documents) > 1:
        cause = "is saved as UTF-16" if is_wide else "has several YAML documents"
        return Mended(cause, "yaml", list(filter(None, documents)))
    return None


def _yaml_documents(text: str) -> list[str]:
    """Return each document's text, "" for an empty one, or nothing if these are not YAML mappings."""
    try:
        roots = list(yaml.compose_all(text, yaml.BaseLoader))
    except yaml.YAMLError:
        return []
    if any(root.value and not isinstance(root, yaml.MappingNode) for root in roots):
        return []
    # Blank lines stand for what came before, so that Ansible's messages have the file's own line numbers.
    marks = ((root.start_mark, root.end_mark) if root.value else None for root in roots)
    return ["\n" * at[0].line + " " * at[0].column + text[at[0].index : at[1].index] if at else "" for at in marks]
