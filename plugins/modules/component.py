#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: component
short_description: Bring one component of a host to its desired state (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Carries out the plan that preflight made, or makes one first. It calls the host only if the plan has work.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  task:
    description: What to do. C(plugins/action/component.py) names the function behind each choice.
    type: str
    required: true
    choices:
      apply: Apply the component, or stage what would hurt a job.
  name:
    description: A row of the table in C(plugins/plugin_utils/run/components.py).
    type: str
  first_reboot:
    description: Also decide whether a new host must be rebooted into its driver.
    type: bool
"""

EXAMPLES = r"""
- name: Install the toolkit
  baremetal.gpu.component:
    task: apply
    name: toolkit
  register: baremetal_gpu_host
"""

RETURN = r""
