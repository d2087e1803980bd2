# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: targets
short_description: The host pattern of this collection's playbooks
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Returns the extra variable C(gpu_hosts), or else C(gpu_nodes).
  - Fails if that pattern and C(--limit) leave no host, where Ansible would skip the play and report success.
"""

EXAMPLES = r"""
- name: Work on the GPU hosts
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  roles:
    - baremetal.gpu.gpu_health
"""

RETURN = r"""
_raw:
  description: The pattern.
  type: list
  elements: str
"""

from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase

from ..module_utils.basics.findings import finding


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any], **kwargs: Any) -> list[str]:
        pattern = self._templar.template(variables.get("gpu_hosts")) or "gpu_nodes"
        pattern = ",".join(pattern) if isinstance(pattern, list) else str(pattern).strip()
        limit = variables.get("ansible_limit")
        inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in variables["groups"].items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group)
        inventory.subset(limit)
        hosts = [host for host in inventory.get_hosts(pattern) if not host.implicit]
        if not hosts and not context.CLIARGS.get("syntax"):
            within = f" within --limit {limit}" if limit else ""
            raise AnsibleError(finding("no_hosts", f"{pattern!r} matches no host of the inventory{within}.").note())
        return [pattern]
