#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_survey
short_description: Observe a host and make a dry run of a request on it (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Preflight's one remote call. It changes nothing but the GPUs' history, and that only if it is told to.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  driver:
    description: Every option of M(baremetal.gpu.nvidia_driver).
    type: dict
  toolkit:
    description: Every option of M(baremetal.gpu.nvidia_toolkit).
    type: dict
  gpu_settings:
    description: The options of M(baremetal.gpu.gpu_settings).
    type: dict
  containerd:
    description: The executable and the root file to inspect, and the work that is excused.
    type: dict
  runtimes:
    description: The request of M(baremetal.gpu.container_runtimes).
    type: dict
  slurm:
    description: The digest of Slurm's programs.
    type: dict
  dcgm:
    description: Every option of M(baremetal.gpu.nvidia_dcgm).
    type: dict
  pool:
    description: The pool as it is declared. With it, the driver and the toolkit follow the host's copy of that pool.
    type: dict
  visit:
    description: The run that calls, to be noted for C(status.yml).
    type: dict
  ask_slurm:
    description: Whether to ask Slurm about the host's node.
    type: bool
    default: false
  secrets:
    description: The secret options of each component, kept apart so that only they are hidden.
    type: dict
    default: {}
  health:
    description: Every option of M(baremetal.gpu.gpu_health_info).
    type: dict
"""

EXAMPLES = r"""
- name: Observe the host
  baremetal.gpu.host_survey:
"""

RETURN = r""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import compile_once, entry  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.survey import COMPONENTS, survey


def main() -> None:
    arguments: dict[str, Any] = {
        **{name: {"type": "dict"} for name in (*COMPONENTS, "pool", "visit")},
        "ask_slurm": {"type": "bool", "default": False},
        "secrets": {"type": "dict", "default": {}, "no_log": True},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    entry.serve(module, lambda: survey(module.params))


if __name__ == "__main__":
    main()
