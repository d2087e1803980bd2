#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_settings
short_description: Apply, stage and keep the GPUs' settings (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Checks the settings against every GPU, applies those that can hurt no job, and stages the rest.
  - It installs the unit that applies them at each boot.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  rules:
    description: The values of each setting by selector, as the role's variables are read.
    type: dict
    default: {}
  goes_back:
    description: Whether these are an earlier revision's settings, so that what they leave out is put back.
    type: bool
    default: false
  pool_host:
    description: The host's name in its pool. With it, a declaration that the pool knows follows the active revision.
    type: str
    default: ""
  is_new:
    description: Whether the host is new to the collection, and so may get its first settings without a rollout.
    type: bool
    default: false
  operator:
    description: Whether the run installs the GPU Operator.
    type: bool
    default: false
  timeout:
    description: The seconds that each call of nvidia-smi may take.
    type: int
    default: 60
  digest:
    description: The SHA-256 of the unit's program.
    type: str
    default: ""
  archive:
    description: That program in Base64, if the host lacks it.
    type: str
    default: ""
  excused:
    description: The systemd units and programs whose use of a GPU defers no change, such as a monitoring agent.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Show what a power limit would change
  baremetal.gpu.gpu_settings:
    rules: {power_limit: {all: "300"}}
  check_mode: true
"""

RETURN = r""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.gpu_settings.ensure import Request, ensure
from ..module_utils.health.smi import DEFAULT_TIMEOUT
from ..module_utils.host.converge import EXCUSED, serve


def main() -> None:
    arguments: dict[str, Any] = {
        "rules": {"type": "dict", "default": {}},
        "timeout": {"type": "int", "default": DEFAULT_TIMEOUT},
        **{name: {"type": "bool", "default": False} for name in ("goes_back", "is_new", "operator")},
        **{name: {"type": "str", "default": ""} for name in ("pool_host", "digest", "archive")},
    }
    serve(AnsibleModule(arguments | EXCUSED, supports_check_mode=True), Request.from_options, ensure)


if __name__ == "__main__":
    main()
