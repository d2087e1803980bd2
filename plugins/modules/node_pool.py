#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_pool
short_description: Resolve and store each pool's configuration (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - A configuration is stored only after a dry run of it has passed on every host.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/node_pool.py) names the function behind each choice.
    type: str
    required: true
    choices:
      declare: Read the host and its pool's declaration, where no preflight has.
      find_peers: Once, list the pools' hosts that the run leaves out.
      read_peer: Read the record of one of those.
      resolve: Once, choose each pool's exact configuration.
      dry_run: Plan that configuration on the host.
      store: Once, check the whole request and store the pools.
      join: Give the host its copy of the pool.
  name:
    description: For V(read_peer), the host that the task is delegated to.
    type: str
"""

EXAMPLES = r"""
- name: Choose each pool's configuration
  baremetal.gpu.node_pool:
    task: resolve
  register: baremetal_gpu_pools
  run_once: true
"""

RETURN = r""
