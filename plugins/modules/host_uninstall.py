#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_uninstall
short_description: Remove the driver, the toolkit and the host's record (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - The host's part of C(uninstall.yml).
  - This is a private part of the collection. Its options and results can change in any release.
options:
  excused:
    description: The systemd units and programs whose work is no job.
    type: list
    elements: str
    default: []
  runtimes:
    description: Which container runtimes may be restarted, so that they forget the toolkit.
    type: dict
    default: {}
extends_documentation_fragment:
  - baremetal.gpu.common.changes
"""

EXAMPLES = r"""
- name: Remove what the collection installed
  baremetal.gpu.host_uninstall:
"""

RETURN = r""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import serial
from ..module_utils.host.converge import EXCUSED, serve
from ..module_utils.runtimes.interface import Request
from ..module_utils.uninstall import uninstall


def main() -> None:
    module = AnsibleModule({**EXCUSED, "runtimes": {"type": "dict", "default": {}}}, supports_check_mode=True)
    serve(module, lambda options: serial.load(Request, options["runtimes"]), uninstall)


if __name__ == "__main__":
    main()
