#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_programs
short_description: Install Slurm's RebootProgram and HealthCheckProgram (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Writes an archive of the collection's host code, and a launcher for each of the two programs.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  archive:
    description: The archive, in base64. It is no secret, only too long for the host's log.
    type: str
    required: true
  write_gres:
    description: Whether to keep the node's lines in its C(gres.conf).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Install the programs
  baremetal.gpu.slurm_programs:
    archive: "{{ archive }}"
"""

RETURN = r""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry
from ..module_utils.host.observation import observe
from ..module_utils.slurm.install import install


def main() -> None:
    arguments = {
        "archive": {"type": "str", "required": True, "no_log": True},
        "write_gres": {"type": "bool", "default": False},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    given = module.params
    entry.serve(module, lambda: install(given["archive"], given["write_gres"], observe(), not module.check_mode))


if __name__ == "__main__":
    main()
