#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_dcgm
short_description: Install and hold DCGM (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Installs DCGM 4 from the driver's NVIDIA repository, with the tests for the CUDA major that the driver offers.
  - It starts no service, and leaves alone a DCGM that someone else has installed.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
  - baremetal.gpu.common.repository
options:
  excused:
    description: The systemd units and programs whose use of a GPU defers no change, such as a monitoring agent.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Install DCGM
  baremetal.gpu.nvidia_dcgm:
"""

RETURN = r""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.dcgm.ensure import ensure
from ..module_utils.host.converge import EXCUSED, serve
from ..module_utils.packages.options import ARGUMENTS, Mirror


def main() -> None:
    serve(AnsibleModule(ARGUMENTS | EXCUSED, supports_check_mode=True), Mirror.from_options, ensure)


if __name__ == "__main__":
    main()
