#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: role_step
short_description: Run one step of this collection's roles (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Reads the roles' variables, and shares one observation of each host between the roles of a play.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  step:
    description: The step.
    type: str
    required: true
  argument:
    description: What the step needs to know besides the variables.
    type: str
"""

EXAMPLES = r"""
- name: Converge the driver
  baremetal.gpu.role_step:
    step: driver
  register: baremetal_gpu_host
"""

RETURN = r""
