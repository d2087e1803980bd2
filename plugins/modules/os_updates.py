#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: os_updates
short_description: Plan and download a host's kernel and OS updates (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - It installs nothing. The host's maintenance does that, from what was downloaded.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  policy:
    description: What the pool asks for.
    type: dict
    required: true
  versions:
    description: The rollout's version of each package. With them, nothing else is upgraded.
    type: dict
  failed:
    description: The kernels that have failed in the pool.
    type: list
    elements: str
    default: []
  download:
    description: Whether to stage the update, in place of whatever is staged.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: List the security updates
  baremetal.gpu.os_updates:
    policy: {scope: security}
"""

RETURN = r""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry, record
from ..module_utils.host import observation
from ..module_utils.updates import staging

ARGUMENTS: dict[str, Any] = {
    "policy": {"type": "dict", "required": True},
    "versions": {"type": "dict"},
    "failed": {"type": "list", "elements": "str", "default": []},
    "download": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)

    def work() -> dict[str, Any]:
        with record.opened(writable=module.params["download"] and not module.check_mode) as stored:
            return staging.serve(module.params, observation.observe(), stored, not module.check_mode)

    entry.serve(module, work)


if __name__ == "__main__":
    main()
