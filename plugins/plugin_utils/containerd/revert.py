"""Deciding which files take the collection's edits out of a containerd configuration."""

from __future__ import annotations

from ...module_utils.basics.findings import Refusal, quote
from ...module_utils.containerd.config_tree import ConfigFile
from ...module_utils.containerd.cri import HANDLER, Runtimes
from ...module_utils.containerd.inspection import Inspection, newest_config_version
from . import schema
from .plan import DumpWith
from .toml_edit import lookup, parse, set_keys, without_table


def plan(found: Inspection, dump_with: DumpWith) -> tuple[list[ConfigFile], Runtimes]:
    present = {each.path: each.text for each in (found.drop_in, *found.tree)}
    wanted = {path: _reverted(found, path, present[path]) for path in found.journal.written if path in present}
    # The root goes first, so that it never imports a file that is gone.
    edits = [
        ConfigFile(path, wanted[path])
        for path in sorted(wanted, key=lambda path: path != found.root.path)
        if wanted[path] != present[path]
    ]
    defaults = f"version = {newest_config_version(found.release)}\n"
    result = dump_with({edit.path: edit.text or (defaults if edit.path == found.root.path else "") for edit in edits})
    if result.error:
        raise Refusal("containerd_change_unsafe", f"containerd rejects its former files: {quote(result.error)}.")
    return edits, schema.runtimes(parse("containerd's dump", result.text))


def _reverted(found: Inspection, path: str, text: str | None) -> str | None:
    journal = found.journal
    if path in journal.original and (text == journal.written[path] or path == found.drop_in.path):
        return journal.original[path]
    if text is None or path == found.drop_in.path:
        return None
    # Someone has edited the file since, so only the handler comes out.
    runtimes = (*schema.CRI_TABLE_2, "containerd")
    if newest_config_version(found.release) > 2:
        return text
    if lookup(parse(path, text), (*runtimes, "default_runtime_name")) == HANDLER:
        text = set_keys(path, text, {(*runtimes, "default_runtime_name"): "runc"})
    return without_table(path, text, (*runtimes, "runtimes", HANDLER))
