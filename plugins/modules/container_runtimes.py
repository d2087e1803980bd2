#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_runtimes
short_description: Wire a host's further container runtimes to its GPUs (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The host's part of the role C(gpu_runtime), and of its removal by C(uninstall.yml).
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  request:
    description: Which runtimes to configure, and how.
    type: dict
    required: true
  undo:
    description: Whether to take the collection's edits out instead.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Configure Docker
  baremetal.gpu.container_runtimes:
    request:
      runtimes: [docker]
"""

RETURN = r""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import serial
from ..module_utils.host.converge import serve
from ..module_utils.runtimes.ensure import ensure, remove
from ..module_utils.runtimes.interface import Request

ARGUMENTS: dict[str, Any] = {"request": {"type": "dict", "required": True}, "undo": {"type": "bool", "default": False}}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    serve(module, lambda given: serial.load(Request, given["request"]), remove if module.params["undo"] else ensure)


if __name__ == "__main__":
    main()
