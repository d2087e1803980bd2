#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_release
short_description: Label the nodes and deploy the GPU Operator (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Runs once for all hosts, against the cluster.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  task:
    description: What to do. C(plugins/action/operator_release.py) names the function behind each choice.
    type: str
    required: true
    choices:
      protect_mig: Keep the MIG manager off nodes whose instances were made by hand.
      deploy: Label the nodes, install or upgrade the release, and wait until they offer their GPUs.
"""

EXAMPLES = r"""
- name: Deploy the GPU Operator
  baremetal.gpu.operator_release:
    task: deploy
  register: baremetal_gpu_fleet
  run_once: true
"""

RETURN = r""
