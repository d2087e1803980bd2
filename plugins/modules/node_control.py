#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_control
short_description: Carry out an action of control.yml (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The variable C(baremetal_gpu_action) names the action.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/node_control.py) names the function behind each choice.
    type: str
    required: true
    choices:
      on_cluster: Once, check the action and change the pools, the slots and the Nodes.
      on_host: Change the host's record, and its state in Slurm.
"""

EXAMPLES = r"""
- name: Change the host's record
  baremetal.gpu.node_control:
    task: on_host
  register: baremetal_gpu_host
"""

RETURN = r""
