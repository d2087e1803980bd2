"""Deciding which files take the collection's edits out of a containerd configuration."""

from __future__ import annotations

from ...module_utils.basics.findings import Refusal, quote
from ...module_utils.containerd.config_tree import ConfigFile, Dump
from ...module_utils.containerd.handlers import HANDLER, SYSTEMD_CGROUP, Runtimes
from ...module_utils.containerd.inspection import Inspection, newest_config_version
from . import schema
from .documents import Document
from .plan import DumpWith, with_runc
from .toml_edit import parse
from .tree import Tree


def plan(found: Inspection, dump_with: DumpWith) -> tuple[list[ConfigFile], Runtimes | None]:
    """Return the edits, and what CRI has after them; None if it is switched off then."""
    edits, result = _dry_run(found, dump_with, whole=True)
    if result.cri_error:  # The former files had a fault that ours mended.
        edits, result = _dry_run(found, dump_with, whole=False)
    if result.error or result.cri_error:
        reason = quote(result.error) if result.error else f"CRI does not load, since {result.cri_error}"
        raise Refusal("containerd_change_unsafe", f"containerd rejects its former files: {reason}.")
    return edits, None if result.cri_disabled else schema.runtimes(parse("containerd's dump", result.text))


def _dry_run(found: Inspection, dump_with: DumpWith, whole: bool) -> tuple[list[ConfigFile], Dump]:
    present = {each.path: each.text for each in (found.drop_in, *found.tree)}
    wanted = {path: _reverted(found, path, present[path], whole) for path in found.journal.written if path in present}
    # The root goes first, so that it never imports a file that is gone.
    edits = [
        ConfigFile(path, wanted[path])
        for path in sorted(wanted, key=lambda path: path != found.root.path)
        if wanted[path] != present[path]
    ]
    defaults = f"version = {newest_config_version(found.release)}\n"
    texts = {edit.path: edit.text or (defaults if edit.path == found.root.path else "") for edit in edits}
    return edits, dump_with(texts)


def _reverted(found: Inspection, path: str, text: str | None, whole: bool) -> str | None:
    """With `whole`, a file that nobody has edited since goes back to what it was. Else only the handler comes out."""
    journal = found.journal
    if whole and path in journal.original and (text == journal.written[path] or path == found.drop_in.path):
        return journal.original[path]
    if text is None:
        return None
    if path == found.drop_in.path:
        return None if journal.original.get(path) is None else ""  # The root may name it.
    file = Document(path, text, found.major)
    if found.major > 1 or not file.places(handler := (*schema.handlers_table(2), HANDLER)):
        return text
    default = file.get(schema.default_key(2)) or "runc"
    if default == HANDLER:
        default = journal.inherited.former_default or "runc"
        file = file.set({schema.default_key(2): default})
    if default == "runc" and not file.places((*schema.handlers_table(2), default)):
        file = with_runc(Tree((file,)), {}, bool(file.get(schema.handler_key(2, SYSTEMD_CGROUP)))).root
    return file.without_table(handler).text
