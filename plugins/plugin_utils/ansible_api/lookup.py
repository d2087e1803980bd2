"""What a lookup can learn while Ansible still chooses a play's hosts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible import context
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase


class Lookup(LookupBase):
    def evaluate(self, value: Any) -> Any:
        return self._templar.template(value)

    def matching_hosts(self, groups: Mapping[str, Iterable[str]], pattern: str, limit: str | None) -> list[str]:
        """Leave out the localhost that Ansible makes up."""
        inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in groups.items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group)
        inventory.subset(limit)
        return [host.name for host in inventory.get_hosts(pattern) if not host.implicit]

    def is_syntax_check(self) -> bool:
        return bool(context.CLIARGS.get("syntax"))
