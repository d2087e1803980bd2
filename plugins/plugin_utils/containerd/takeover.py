"""Keeping what another tool's drop-in adds, before ours takes its place.

nvidia-ctk writes a copy of the root's whole CRI table there, and people edit it. Only what differs is kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.basics.files import MANAGED
from ...module_utils.basics.findings import Refusal
from ...module_utils.containerd import config_tree, handlers
from ...module_utils.containerd.handlers import HANDLER, OPTION
from ...module_utils.containerd.inspection import Inspection
from . import inheritance, schema
from .documents import Document
from .toml_edit import Key, lookup, parse
from .tree import Tree


def additions(found: Inspection, tree: Tree, baseline: Mapping[str, Any]) -> dict[Key, Any]:
    """Return the settings that would go with the drop-in, by their keys in the root's config version."""
    paths, text = [each.path for each in found.tree], found.drop_in.text or ""
    if found.drop_in.path not in paths or text.startswith(MANAGED):
        return {}
    drop_in = Document(found.drop_in.path, text, found.major)
    try:
        parse(drop_in.path, text)
    except Refusal:
        return {}  # No daemon has run with it.
    present = parse("containerd's dump", found.present.text)
    kept = _of_handler(drop_in, tree, inheritance.source(present) or inheritance.source(baseline) or {})
    if present:
        kept = _lists(found, drop_in, tree) | _others(drop_in, tree, present, baseline) | kept
    later = paths[paths.index(drop_in.path) :]
    kept = {key: value for key, value in kept.items() if tree.home(key).path not in later}
    for key in kept:
        if drop_in.path in found.private and (home := tree.home(key).path) not in found.private:
            evidence = f"{'.'.join(key)} would move from {drop_in.path} to {home}, which everyone can read."
            remedy = f"Run `chmod o-r {home}`, or move the setting to another file yourself."
            raise Refusal("containerd_change_unsafe", evidence, remedy=remedy)
    return kept


def _of_handler(drop_in: Document, tree: Tree, source: Mapping[str, Any]) -> dict[Key, Any]:
    """Return the nvidia handler's settings that are no copy of runc's."""
    kept = {}
    version = drop_in.version or 2
    for name in (*handlers.FIELDS, *(OPTION + each for each in handlers.OPTIONS)):
        value, in_runc = (drop_in.get(schema.handler_key(version, name, each)) for each in (HANDLER, "runc"))
        empty = not value or value == handlers.WHEN_EMPTY.get(name)
        is_a_copy = value == in_runc or (name not in source if empty else value == source.get(name))
        if value is not None and not is_a_copy and name not in inheritance.ALWAYS_OURS:
            kept[schema.handler_key(tree.root.version, name)] = value
    return kept


def _lists(found: Inspection, drop_in: Document, tree: Tree) -> dict[Key, Any]:
    """containerd joins these lists over all files."""
    known = [
        pattern
        for each in found.tree
        if each != found.drop_in
        for pattern in config_tree.imported_by(each, found.release)
    ]
    added = {name: drop_in.get((name,)) or [] for name in schema.LIST_KEYS}
    added["imports"] = [each for each in config_tree.imported_by(found.drop_in, found.release) if each not in known]
    before = {name: tree.get((name,)) or [] for name in added}
    joined = {name: list(dict.fromkeys([*before[name], *added[name]])) for name in added}
    return {(name,): joined[name] for name in added if joined[name] != before[name]}


def _others(drop_in: Document, tree: Tree, present: Mapping[str, Any], baseline: Mapping[str, Any]) -> dict[Key, Any]:
    version, newest = tree.root.version, baseline.get("version", 2)
    # Only containerd knows where the keys of version 2 have gone since.
    migrated = drop_in.version <= 2 < version
    kept = {}
    for written, value in schema.flatten(present if migrated else drop_in.data):
        key = schema.in_version(written, version) if version <= 2 else written
        if schema.is_ours(key, version) and not (key[-1].lower() == "default_runtime_name" and value != HANDLER):
            continue
        old = None if migrated else tree.get(key)
        for place in (written, schema.in_version(written, newest)):
            old = lookup(baseline, place) if old is None else old
        # Whatever a handler leaves out is empty.
        if old != value and (old is not None or value or "runtimes" not in key):
            kept[key] = value
    return kept
