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

from ansible.errors import AnsibleError

from ..module_utils.basics.findings import finding
from ..plugin_utils.ansible_api import inventory
from ..plugin_utils.ansible_api.lookup import Lookup
from ..plugin_utils.basics import inventory_files

PLUGIN = "baremetal.gpu.as_saved"


class LookupModule(Lookup):
    def run(self, terms: list[Any], variables: dict[str, Any], **kwargs: Any) -> list[str]:
        if not inventory.is_enabled(PLUGIN):
            _refuse_misread_files(variables.get("ansible_inventory_sources") or [])
        pattern = self.evaluate(variables.get("gpu_hosts")) or "gpu_nodes"
        pattern = ",".join(pattern) if isinstance(pattern, list) else str(pattern).strip()
        limit = variables.get("ansible_limit")
        if not self.matching_hosts(variables["groups"], pattern, limit) and not self.is_syntax_check():
            within = f" within --limit {limit}" if limit else ""
            raise AnsibleError(finding("no_hosts", f"{pattern!r} matches no host of the inventory{within}.").note())
        return [pattern]


def _refuse_misread_files(sources: list[str]) -> None:
    """Ansible only warns and goes on, perhaps without the file that names the driver or the cluster."""
    for path in inventory_files.among(sources):
        if mended := inventory_files.mend(path):
            evidence = f"The inventory {path} {mended.cause}, which Ansible misreads."
            remedy = f"Save it as one document in plain UTF-8, or put {PLUGIN} first in ansible.cfg's enable_plugins."
            raise AnsibleError(finding("invalid_setting", evidence, remedy=remedy).note())
