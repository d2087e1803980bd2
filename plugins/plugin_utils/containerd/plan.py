"""Deciding which files give containerd the nvidia handler. Nothing is written here."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics.files import MANAGED
from ...module_utils.basics.findings import Refusal, quote, some
from ...module_utils.containerd import config_tree
from ...module_utils.containerd.config_tree import ConfigFile, Dump
from ...module_utils.containerd.cri import HANDLER, RUNTIME, Handler, Runtimes
from ...module_utils.containerd.inspection import Inspection, newest_config_version
from . import schema
from .toml_edit import Key, lookup, parse, set_keys

DumpWith = Callable[[dict[str, str]], Dump]
"""Has the host's containerd dump its configuration, with these files replaced."""
EMPTIED = f"{MANAGED}# Empty: on containerd 1.x the handler must be in the file that has the CRI table.\n"


@dataclass(frozen=True)
class Wishes:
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


def plan(found: Inspection, wishes: Wishes, dump_with: DumpWith) -> Plan:
    texts = {each.path: each.text or "" for each in found.tree if each.path != found.drop_in.path}
    for path, text in texts.items():
        parse(path, text)  # This error has the file and the line, which containerd's may lack.
    baseline = _read(found, found.baseline)
    root = found.root.path
    texts[root] = _with_version(root, texts[root], found.release)
    version = parse(root, texts[root])["version"]
    if version > newest_config_version(found.release) and version > baseline.get("version", 2):
        raise Refusal(
            "containerd_config_invalid", f"{root} has version {version}; containerd {found.release} cannot read it."
        )
    enabled = {path: _with_cri_enabled(path, text, wishes) for path, text in texts.items()}
    if enabled != texts:  # A dump leaves out the plugins that are disabled.
        texts, baseline = enabled, _read(found, dump_with({**enabled, found.drop_in.path: ""}))
    expected = _expected(found, baseline, wishes)
    settings = {(*schema.cri_table(version), *key): value for key, value in _settings(baseline, expected).items()}
    if newest_config_version(found.release) == 2:
        texts |= _edit_table_owner(found, texts, baseline, settings)
    else:
        texts[root] = _with_import(found, texts[root])
        texts[found.drop_in.path] = set_keys(found.drop_in.path, f"{MANAGED}version = {version}\n", settings)
    before = {each.path: each.text for each in (*found.tree, found.drop_in)}
    edits = [ConfigFile(path, text) for path, text in texts.items() if text != before[path]]
    # A drop-in that is not imported yet goes first, so that the root never imports its old content.
    return Plan(
        sorted(edits, key=lambda edit: any(edit.path == each.path for each in found.tree)), version, expected, baseline
    )


def verify(found: Inspection, planned: Plan, dump_with: DumpWith) -> None:
    """Refuse unless containerd's own dump has the handler and is otherwise as before."""
    result = dump_with({edit.path: edit.text or "" for edit in planned.edits}) if planned.edits else found.present
    if result.error:
        raise Refusal(
            "containerd_change_unsafe", f"containerd {found.release} rejects the result: {quote(result.error)}."
        )
    after = parse("containerd's dump", result.text)
    if differences := schema.unrelated_differences(planned.baseline, after):
        raise Refusal("containerd_change_unsafe", f"These settings would change too: {some(differences)}.")
    if schema.runtimes(after) != planned.expected:
        others = some(each.path for each in found.tree[1:] if each.path != found.drop_in.path)
        raise Refusal("containerd_change_unsafe", f"A later import overrides the handler; the imports are {others}.")


def _read(found: Inspection, dump: Dump) -> dict[str, Any]:
    if dump.error:
        raise Refusal("containerd_config_invalid", f"containerd {found.release} says {quote(dump.error)}.")
    return parse("containerd's dump", dump.text)


def _expected(found: Inspection, baseline: dict[str, Any], wishes: Wishes) -> Runtimes:
    default = schema.runtimes(baseline).default
    is_default = HANDLER in (default, schema.runtimes(parse("containerd's dump", found.present.text)).default)
    if is_default if wishes.set_as_default is None else wishes.set_as_default:
        default = HANDLER
    elif default == HANDLER:
        default = "runc"
    handler = Handler(RUNTIME, schema.systemd_cgroup(baseline))
    return Runtimes(default, "enable_cdi" in schema.cri_settings(baseline), handler)


def _settings(baseline: dict[str, Any], expected: Runtimes) -> dict[Key, Any]:
    handler = ("containerd", "runtimes", HANDLER)
    settings: dict[Key, Any] = {("enable_cdi",): True} if expected.cdi else {}
    if expected.default != schema.runtimes(baseline).default:
        settings["containerd", "default_runtime_name"] = expected.default
    # A handler inherits nothing from runc, not even its cgroup driver.
    return settings | {
        (*handler, "runtime_type"): "io.containerd.runc.v2",
        (*handler, "options", "BinaryName"): RUNTIME,
        (*handler, "options", "SystemdCgroup"): schema.systemd_cgroup(baseline),
    }


def _edit_table_owner(
    found: Inspection, texts: dict[str, str], baseline: dict[str, Any], settings: dict[Key, Any]
) -> dict[str, str]:
    owners = [path for path, text in texts.items() if lookup(parse(path, text), schema.CRI_TABLE_2) is not None]
    owner = owners[-1] if owners else found.root.path
    handlers = (*schema.CRI_TABLE_2, "containerd", "runtimes")
    if not lookup(parse(owner, texts[owner]), handlers):
        # Naming any handler drops the built-in runc, so it is spelt out as well.
        built_in = schema.flatten(lookup(baseline, handlers) or {}, handlers)
        settings = {key: value for key, value in built_in if value or "options" in key} | settings
    edited = {owner: set_keys(owner, texts[owner], settings)}
    if any(each.path == found.drop_in.path for each in found.tree):
        edited[found.drop_in.path] = EMPTIED  # Not removed: the root may name it.
    return edited


def _with_version(path: str, text: str, release: str) -> str:
    """Convert a versionless root, since drop-ins and the full plugin names need a version."""
    data = parse(path, text)
    if data.get("version", 1) > 1:
        return text
    if not data:
        return set_keys(path, text, {("version",): newest_config_version(release)})
    short_name = re.compile(r"^([ \t]*\[{0,2}[ \t]*plugins[ \t]*\.[ \t]*)([\"']?)([\w-]+)\2", re.MULTILINE)
    text = short_name.sub(lambda found: f'{found[1]}"{schema.FULL_NAMES.get(found[3], found[3])}"', text)
    lists: dict[Key, Any] = {(key,): schema.full_names(data[key]) for key in schema.LIST_KEYS if key in data}
    # 2.0 to 2.2 read a versionless root as version 3, so version 2 would wake CRI settings that they now ignore.
    return set_keys(path, text, {("version",): 3 if newest_config_version(release) == 3 else 2} | lists)


def _with_cri_enabled(path: str, text: str, wishes: Wishes) -> str:
    disabled = parse(path, text).get("disabled_plugins", [])
    others = [name for name in disabled if schema.FULL_NAMES.get(name, name) not in schema.CRI_PLUGINS]
    if others == disabled:
        return text
    if not wishes.enable_cri:
        raise Refusal("cri_disabled", f"disabled_plugins in {path} lists the CRI plugin.")
    return set_keys(path, text, {("disabled_plugins",): others})


def _with_import(found: Inspection, text: str) -> str:
    """No release reads conf.d unless a file says so."""
    patterns = [pattern for each in found.tree for pattern in config_tree.imported_by(each)]
    if any(config_tree.covers(pattern, found.drop_in.path) for pattern in patterns):
        return text
    # A glob, because a missing literal import stops the daemon; a narrow one, if others would wake up.
    glob = os.path.join(os.path.dirname(found.drop_in.path), "99-nvidia*.toml" if found.dormant else "*.toml")
    return set_keys(found.root.path, text, {("imports",): [*parse(found.root.path, text).get("imports", []), glob]})
