#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reboot_request
short_description: Raise reboot requests (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - A request is stored on the host's Node, or in its record if it has none.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/reboot_request.py) names the function behind each choice.
    type: str
    required: true
    choices:
      prepare: Work out what to ask for, with the host's own variables.
      raise: Once, check the whole request and store the requests on the Nodes.
      store_on_host: Store the request of a host that has no Node.
  on_behalf_of:
    description: V(user) asks for a reboot of every host, and V(host) only for those that a host calls for.
    type: str
"""

EXAMPLES = r"""
- name: Prepare the request
  baremetal.gpu.reboot_request:
    task: prepare
    on_behalf_of: user
  register: baremetal_gpu_host
"""

RETURN = r""
