#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: health_gate
short_description: Judge a host by its health (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Uses the reading that preflight made, unless the host has changed since.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/health_gate.py) names the function behind each choice.
    type: str
    required: true
    choices:
      enforce: Fail a host that is sick, or that another run is working on.
      read: Only read its health, for a later task to judge.
      conclude: Read it again after maintenance, for the summary.
  unless_gated:
    description: For V(enforce), skip a host that has been through the gate in this run.
    type: bool
"""

EXAMPLES = r"""
- name: Validate the driver and the GPUs
  baremetal.gpu.health_gate:
    task: enforce
  register: baremetal_gpu_host
"""

RETURN = r""
