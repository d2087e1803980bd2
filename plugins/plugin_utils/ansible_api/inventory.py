"""Ansible's inventory, by names and plain values."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ansible import constants
from ansible.plugins.loader import inventory_loader
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path


class Inventory:
    def __init__(self, manager: Any, loader: Any) -> None:
        self._manager, self._loader = manager, loader

    @cached_property
    def groups(self) -> dict[str, dict[str, Any]]:
        """What is set on each group itself, and not on its parents."""
        return {name: self._own_variables(group) for name, group in self._manager.groups.items()}

    def own_variables(self, host: str) -> dict[str, Any]:
        """Return what is set on the host itself, and not on its groups."""
        return self._own_variables(self._manager.get_host(host))

    def groups_of(self, host: str) -> list[str]:
        return [group.name for group in self._manager.get_host(host).get_groups()]

    def ancestors_of(self, group: str) -> set[str]:
        return {parent.name for parent in self._manager.groups[group].get_ancestors()}

    def _own_variables(self, entity: Any) -> dict[str, Any]:
        files = get_vars_from_inventory_sources(self._loader, self._manager._sources, [entity], "task")
        return dict(
            entity.vars | files | get_vars_from_path(self._loader, self._loader.get_basedir(), [entity], "task")
        )


def unevaluated_variables(hostvars: Any, host: str) -> Mapping[str, Any]:
    """Return a host's variables without the cost of templating them."""
    variables: Mapping[str, Any] = hostvars.raw_get(host)
    return variables


def is_enabled(plugin: str) -> bool:
    return plugin in constants.INVENTORY_ENABLED


def parse_with(plugin: str, inventory: Any, loader: Any, path: str, cache: bool) -> None:
    """Let one of Ansible's own inventory plugins read a file."""
    inventory_loader.get(f"ansible.builtin.{plugin}").parse(inventory, loader, path, cache)
