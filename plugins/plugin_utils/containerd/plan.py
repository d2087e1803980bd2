"""Deciding which files give containerd the nvidia handler. Nothing is written here."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.basics.files import MANAGED
from ...module_utils.basics.findings import Refusal, quote, some
from ...module_utils.containerd import config_tree, dumps
from ...module_utils.containerd.config_tree import ConfigFile, Dump
from ...module_utils.containerd.handlers import BINARY, HANDLER, RUNTIME, SHIM, SYSTEMD_CGROUP, TYPE, Handler, Runtimes
from ...module_utils.containerd.inspection import Inspection, newest_config_version
from ...module_utils.containerd.journal import Inheritance
from . import inheritance, schema, takeover
from .documents import Document
from .toml_edit import Key, lookup, parse
from .tree import Tree

DumpWith = Callable[[dict[str, str]], Dump]
"""Has the host's containerd dump its configuration, with these files replaced."""
EMPTIED = f"{MANAGED}# Empty: on containerd 1.x the handler must be in the file that has the CRI table.\n"


@dataclass(frozen=True)
class RuntimeSettings:
    set_as_default: bool | None = None
    """None keeps the default runtime as it is."""
    enable_cri: bool = False


@dataclass(frozen=True)
class Plan:
    edits: list[ConfigFile]
    config_version: int
    expected: Runtimes
    baseline: dict[str, Any]
    """What the result must equal, apart from the handler."""
    inherited: Inheritance


def plan(found: Inspection, desired: RuntimeSettings, dump_with: DumpWith) -> Plan:
    tree, baseline = _prepared(found, desired, dump_with)
    version, earlier = tree.root.version, found.journal.inherited
    present = schema.runtimes(parse("containerd's dump", found.present.text))
    former, handlers = dumps.runtimes(baseline)
    default = _default(desired, former, present, earlier.former_default if earlier.former_default in handlers else "")
    copied = inheritance.copies(tree, baseline, earlier)
    ours = {TYPE: SHIM, BINARY: RUNTIME, SYSTEMD_CGROUP: _systemd_cgroup(baseline, present, earlier)}
    expected = Runtimes(
        default, "enable_cdi" in dumps.plugin(baseline), Handler.of(handlers.get(HANDLER, {}) | copied | ours)
    )
    settings: dict[Key, Any] = {(*schema.cri_table(version), "enable_cdi"): True} if expected.cdi else {}
    settings |= {schema.default_key(version): default} if default != former else {}
    values = {TYPE: SHIM} | copied | ours
    settings |= {
        schema.handler_key(version, name): values[name] for name in sorted(values, key=lambda name: "." in name)
    }
    if found.major == 1:
        if default == "runc" and default not in handlers:
            tree, baseline = _dumped(found, with_runc(tree, baseline, ours[SYSTEMD_CGROUP]), dump_with)
        tree = tree.set(settings, baseline)
        home = tree.home(schema.CRI_TABLE_2)
        options = schema.handler_key(2, "options")
        texts = tree.having(home.set_exactly(_respelt(home.places(options)[-1], home.get(options), ours))).texts
        if any(each.path == found.drop_in.path for each in found.tree):
            texts[found.drop_in.path] = EMPTIED  # Not removed: the root may name it.
        takes_over = default == HANDLER and former not in (HANDLER, "runc")
        inherited = Inheritance(copied, former if takes_over else earlier.former_default if default == HANDLER else "")
    else:
        in_dump = lookup(baseline, schema.handler_key(3, "options")) or {}
        settings |= _respelt(schema.handler_key(version, "options"), in_dump, ours)
        drop_in = Document(found.drop_in.path, f"{MANAGED}version = {version}\n", found.major).set_exactly(settings)
        texts = tree.having(_with_import(found, tree.root)).texts | {drop_in.path: drop_in.text}
        inherited = earlier  # It describes the user's files, which keep what 1.x had there.
    before = {each.path: each.text for each in (*found.tree, found.drop_in)}
    edits = [ConfigFile(path, text) for path, text in texts.items() if text != before[path]]
    # A drop-in that is not imported yet goes first, so that the root never imports its old content.
    edits.sort(key=lambda edit: any(edit.path == each.path for each in found.tree))
    return Plan(edits, version, expected, baseline, inherited)


def verify(found: Inspection, planned: Plan, dump_with: DumpWith) -> None:
    """Refuse unless containerd's own dump has the handler, lets CRI load and is otherwise as before."""
    result = dump_with({edit.path: edit.text or "" for edit in planned.edits}) if planned.edits else found.present
    if result.error:
        raise Refusal(
            "containerd_change_unsafe", f"containerd {found.release} rejects the result: {quote(result.error)}."
        )
    if result.cri_error:
        raise cri_does_not_load(found, result.cri_error)
    after = parse("containerd's dump", result.text)
    if differences := schema.unrelated_differences(planned.baseline, after):
        raise Refusal("containerd_change_unsafe", f"These settings would change too: {some(differences)}.")
    if schema.runtimes(after) != planned.expected:
        others = some(each.path for each in found.tree[1:] if each.path != found.drop_in.path)
        raise Refusal("containerd_change_unsafe", f"A later import overrides the handler; the imports are {others}.")


def cri_does_not_load(found: Inspection, reason: str, remedy: str = "") -> Refusal:
    where = some(each.path for each in found.tree if each.text is not None)
    evidence = f"CRI does not load on containerd {found.release} with {where}: {reason}."
    return Refusal("containerd_config_invalid", evidence, remedy=remedy)


def with_runc(tree: Tree, dump: dict[str, Any], systemd_cgroup: object) -> Tree:
    """Define runc again on 1.x, where a file that names only other handlers has dropped it."""
    values = {TYPE: SHIM, SYSTEMD_CGROUP: systemd_cgroup}
    return tree.set({schema.handler_key(2, name, "runc"): value for name, value in values.items()}, dump)


def _prepared(found: Inspection, desired: RuntimeSettings, dump_with: DumpWith) -> tuple[Tree, dict[str, Any]]:
    """Return the user's files with a version, with CRI, and with what another's drop-in added; and their dump."""
    tree = Tree.of(found)
    for each in tree.files:
        parse(each.path, each.text)  # This error has the file and the line, which containerd's may lack.
    baseline = _read(found, found.baseline)
    tree = tree.having(_with_version(tree.root, found.release))
    version = tree.root.version
    if version > newest_config_version(found.release) and version > baseline.get("version", 2):
        evidence = f"{tree.root.path} has version {version}; containerd {found.release} cannot read it."
        raise Refusal("containerd_config_invalid", evidence)
    if (enabled := _with_cri_enabled(tree, desired)) != tree:  # A dump leaves out the plugins that are disabled.
        tree, baseline = _dumped(found, enabled, dump_with)
    if kept := takeover.additions(found, tree, baseline):
        tree, baseline = _dumped(found, _with_cri_enabled(tree.set(kept, baseline), desired), dump_with)
    return tree, baseline


def _dumped(found: Inspection, tree: Tree, dump_with: DumpWith) -> tuple[Tree, dict[str, Any]]:
    return tree, _read(found, dump_with({**tree.texts, found.drop_in.path: ""}))


def _read(found: Inspection, dump: Dump) -> dict[str, Any]:
    if dump.error:
        raise Refusal("containerd_config_invalid", f"containerd {found.release} says {quote(dump.error)}.")
    return parse("containerd's dump", dump.text)


def _default(desired: RuntimeSettings, without_drop_in: str, present: Runtimes, before_nvidia: str) -> str:
    if HANDLER in (without_drop_in, present.default) if desired.set_as_default is None else desired.set_as_default:
        return HANDLER
    return (before_nvidia or "runc") if without_drop_in == HANDLER else without_drop_in


def _systemd_cgroup(baseline: dict[str, Any], present: Runtimes, earlier: Inheritance) -> bool:
    """Return runc's cgroup driver. Where no such handler is defined, the nvidia handler keeps its own."""
    source = inheritance.source(baseline, earlier.former_default)
    if source is not None:
        return bool(source.get(SYSTEMD_CGROUP))
    own = present.default_handler or present.nvidia
    return bool(own and own.systemd_cgroup)


def _respelt(table: Key, options: dict[str, Any], ours: dict[str, Any]) -> dict[Key, Any]:
    """Give each spelling of our options our value. On 2.x a copy of runc's binaryName beats BinaryName."""
    values = {name.lower(): value for name, value in ours.items()}
    return {(*table, name): values[setting] for name in options if (setting := f"options.{name.lower()}") in values}


def _with_version(root: Document, release: str) -> Document:
    """Convert a versionless root, since drop-ins and the full plugin names need a version."""
    if root.version > 1:
        return root
    if not root.data:
        return root.set({("version",): newest_config_version(release)})
    short_name = re.compile(r"^([ \t]*\[{0,2}[ \t]*(?i:plugins)[ \t]*\.[ \t]*)([\"']?)([\w-]+)\2", re.MULTILINE)
    text = short_name.sub(lambda found: f'{found[1]}"{schema.FULL_NAMES.get(found[3], found[3])}"', root.text)
    lists: dict[Key, Any] = {
        (key,): schema.full_names(names) for key in schema.LIST_KEYS if (names := root.get((key,)))
    }
    # 2.0 to 2.2 read a versionless root as version 3, so version 2 would wake CRI settings that they now ignore.
    return replace(root, text=text).set({("version",): 3 if newest_config_version(release) == 3 else 2} | lists)


def _with_cri_enabled(tree: Tree, desired: RuntimeSettings) -> Tree:
    for file in tree.files:
        disabled = file.get(("disabled_plugins",)) or []
        others = [name for name in disabled if name not in dumps.CRI_PLUGINS]
        if others != disabled:
            if not desired.enable_cri:
                raise Refusal("cri_disabled", f"disabled_plugins in {file.path} lists the CRI plugin.")
            tree = tree.having(file.set({("disabled_plugins",): others}))
    return tree


def _with_import(found: Inspection, root: Document) -> Document:
    """No release reads conf.d unless a file says so."""
    patterns = [pattern for each in found.tree for pattern in config_tree.imported_by(each, found.release)]
    if any(config_tree.covers(pattern, found.drop_in.path) for pattern in patterns):
        return root
    # A glob, because a missing literal import stops the daemon; a narrow one, if others would wake up.
    glob = os.path.join(os.path.dirname(found.drop_in.path), "99-nvidia*.toml" if found.dormant else "*.toml")
    return root.set({("imports",): [*(root.get(("imports",)) or []), glob]})
