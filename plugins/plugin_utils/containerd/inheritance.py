"""What the nvidia handler takes from runc. By itself it would get nothing, not even the cgroup driver."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.containerd import dumps, handlers
from ...module_utils.containerd.handlers import BINARY, HANDLER, OPTION, SHIM, SYSTEMD_CGROUP, TYPE
from ...module_utils.containerd.journal import Inheritance
from . import schema
from .tree import Tree

ALWAYS_OURS = (TYPE, BINARY, SYSTEMD_CGROUP)
OF_ONE_SHIM = ("runtime_path", "runtime_engine", "runtime_root")


def source(dump: Mapping[str, Any], former_default: str = "") -> Mapping[str, Any] | None:
    """Return the settings to copy: as for nvidia-ctk, the default handler's, or runc's if that is NVIDIA's."""
    default, tables = dumps.runtimes(dump)
    found = handlers.first_on_runc(tables, former_default if default.startswith(HANDLER) else default)
    if found is None and "runc" in tables:
        found = {name: value for name, value in tables["runc"].items() if not name.startswith(OPTION)}
        found[SYSTEMD_CGROUP] = tables["runc"].get(SYSTEMD_CGROUP, False)
    if found is None or found.get(TYPE) == SHIM:
        return found
    return {name: value for name, value in found.items() if name not in OF_ONE_SHIM}


def copies(tree: Tree, baseline: Mapping[str, Any], earlier: Inheritance) -> dict[str, Any]:
    """Return the settings to write: the source's, but for those that the user's files give the handler."""
    wanted = source(baseline, earlier.former_default) or {}
    present = dumps.runtimes(baseline)[1].get(HANDLER, {})

    def is_the_users(name: str) -> bool:
        # A dump does not show that a setting was switched off on purpose.
        written = [tree.get(schema.handler_key(version, name)) for version in {2, tree.root.version}]
        value = present.get(name, next((each for each in written if each is not None), None))
        return value is not None and value != earlier.settings.get(name)

    withdrawn = {name: type(value)() for name, value in earlier.settings.items()}
    offered = withdrawn | dict(wanted)
    return {name: value for name, value in offered.items() if name not in ALWAYS_OURS and not is_the_users(name)}
