#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout
short_description: Prepare and queue a rollout (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - All of this comes before the first cordon.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  task:
    description: What to do. C(plugins/action/rollout.py) names the function behind each choice.
    type: str
    required: true
    choices:
      stage: Download and check the driver and the toolkit on the host.
      plan_updates: Plan the host's kernel and OS updates.
      start: Once, start the rollout of each pool that has work.
      queue: Download the host's updates, and store its rollout request.
"""

EXAMPLES = r"""
- name: Stage the packages
  baremetal.gpu.rollout:
    task: stage
  register: baremetal_gpu_host
"""

RETURN = r""
