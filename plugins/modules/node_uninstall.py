#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_uninstall
short_description: Remove what the collection added (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Nothing is removed unless every host of the run is idle.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  task:
    description: What to do. C(plugins/action/node_uninstall.py) names the function behind each choice.
    type: str
    required: true
    choices:
      leave_cluster: Once, check that the hosts are idle, and take the GPU Operator off them.
      remove_components: Remove each component from the host, and its record.
"""

EXAMPLES = r"""
- name: Remove the components
  baremetal.gpu.node_uninstall:
    task: remove_components
  register: baremetal_gpu_host
"""

RETURN = r""
