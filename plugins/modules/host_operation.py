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
  task:
    description: What to do. Without it the host is only observed, and its lock is not needed.
    type: str
    choices:
      [keep_slot, store,
       check_rollback_packages, check_change, check_boot, change, reboot, confirm, terminate, slurm, amend,
       cancel, park, join, enqueue, delete_pool, retire, accept_hardware, accept_kernel, reject_kernel, probe,
       request_test, quarantine, save_evidence, repair, note_attempt]
  arguments:
    description: The task's arguments.
    type: dict
    default: {}
  expect:
    description: The operation that must be stored now; an empty mapping for none.
    type: dict
  expect_boot:
    description: The boot ID that the host must have now.
    type: str
  visit:
    description: The run that calls, to be noted for C(status.yml).
    type: dict
  with_past:
    description: Whether a poll also returns the latest visits and outages.
    type: bool
    default: false
  patience:
    description: Seconds to wait for the host's lock.
    type: float
    default: 1800
  health:
    description: Every option of M(baremetal.gpu.gpu_health_info). With it, a poll includes the host's health.
    type: dict
  driver:
    description: The options of M(baremetal.gpu.nvidia_driver), without its secrets.
    type: dict
  secrets:
    description: Those secrets.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Read the host's operation
  baremetal.gpu.host_operation:
"""

RETURN = r""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import compile_once, entry  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.maintenance.serve import TASKS, work

ARGUMENTS = {
    "task": {"type": "str", "choices": TASKS},
    "arguments": {"type": "dict", "default": {}},
    "expect": {"type": "dict"},
    "expect_boot": {"type": "str"},
    "patience": {"type": "float", "default": 1800},
    "health": {"type": "dict"},
    "visit": {"type": "dict"},
    "with_past": {"type": "bool", "default": False},
    "driver": {"type": "dict"},
    "secrets": {"type": "dict", "default": {}, "no_log": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    entry.serve(module, lambda: work(module.params, not module.check_mode))


if __name__ == "__main__":
    main()
