#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_operation
short_description: The host's half of maintenance and of node_reboot (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Observes the host, stores its maintenance operation and starts its reboot, under the host's lock.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  store:
    description: The operation to store.
    type: dict
  replacing:
    description: The operation that must be stored now.
    type: dict
  reboot:
    description: The reboot to start.
    type: dict
  driver_task:
    description: What to do to the driver before the operation is stored.
    type: str
    choices: [prepare, apply_staged, restore]
  driver:
    description: The options of M(baremetal.gpu.nvidia_driver), without its secrets.
    type: dict
  secrets:
    description: Those secrets.
    type: dict
  confirm:
    description: Whether to note that the latest reboot was seen to finish.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read the host's operation
  baremetal.gpu.host_operation:
"""

RETURN = r""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.converge import serve
from ..module_utils.maintenance.serve import DRIVER_TASKS, work

ARGUMENTS = {
    "store": {"type": "dict"},
    "replacing": {"type": "dict"},
    "reboot": {"type": "dict"},
    "driver_task": {"type": "str", "choices": list(DRIVER_TASKS)},
    "driver": {"type": "dict"},
    "secrets": {"type": "dict", "no_log": True},
    "confirm": {"type": "bool", "default": False},
}


def main() -> None:
    serve(AnsibleModule(ARGUMENTS, supports_check_mode=True), dict, work)


if __name__ == "__main__":
    main()
