#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance
short_description: Take nodes through maintenance (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The role repeats V(coordinate) and V(advance) in rounds, so that a waiting host holds no fork.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/maintenance.py) names the function behind each choice.
    type: str
    required: true
    choices:
      check_hooks: Once, refuse a hook that Ansible cannot load.
      enter: Add the host to the rounds.
      coordinate: Once in each round, hand out slots and wait until a host is due for a poll.
      advance: Take the host as far as it can go without waiting.
      glance: Tell whether a host that only waits needs a poll. V(coordinate) runs it.
      keep_slot: Leave a host's power cycle with the other host that the task is delegated to.
      record_hook: Keep how a hook ended, for the next round.
  situation:
    description: For V(glance), what the round knows of the host's cluster.
    type: dict
  slot:
    description: For V(keep_slot), the slot that holds the cycle.
    type: dict
  failed:
    description: For V(record_hook), whether the hook failed.
    type: bool
"""

EXAMPLES = r"""
- name: Enter maintenance
  baremetal.gpu.maintenance:
    task: enter
  register: baremetal_gpu_host
"""

RETURN = r""
