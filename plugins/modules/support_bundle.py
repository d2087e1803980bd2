#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: support_bundle
short_description: Write a support bundle for each host (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The tasks of C(support_bundle.yml). They change nothing on hosts.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/support_bundle.py) names the function behind each choice.
    type: str
    required: true
    choices:
      inspect: Read the host's state, its health and its GPUs' history.
      find_nodes: Once, find each host's Node.
      write: Collect from the host, the cluster and the BMC, and write the host's archive.
      report: Once, list the archives.
"""

EXAMPLES = r"""
- name: Inspect the host
  baremetal.gpu.support_bundle:
    task: inspect
  register: baremetal_gpu_host
"""

RETURN = r""
