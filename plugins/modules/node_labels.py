#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_labels
short_description: Keep the Nodes' labels true (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Runs once for all hosts, in the playbooks that leave the GPU Operator alone.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  task:
    description: What to do. C(plugins/action/node_labels.py) names the function behind each choice.
    type: str
    required: true
    choices:
      repair: Bring the labels up to date, and check without waiting that each Node serves.
"""

EXAMPLES = r"""
- name: Keep the node labels true
  baremetal.gpu.node_labels:
    task: repair
  register: baremetal_gpu_fleet
  run_once: true
"""

RETURN = r""
