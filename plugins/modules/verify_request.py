#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify_request
short_description: Ask for a test of each host's GPUs (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The request is stored in the host's record.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/verify_request.py) names the function behind each choice.
    type: str
    required: true
    choices:
      prepare: Work out what to ask for, with the host's own variables.
      check: Once, check the whole request and list the hosts that can be tested.
      store: Store the host's request.
      leave: Let later roles of the play start other kinds of maintenance.
"""

EXAMPLES = r"""
- name: Prepare the request
  baremetal.gpu.verify_request:
    task: prepare
  register: baremetal_gpu_host
"""

RETURN = r""
