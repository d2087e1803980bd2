#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: load_hook
short_description: Fail if a hook's tasks cannot be loaded (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Loads a file of tasks, and the files and roles that it includes for this host, without running them.
  - Ansible ends the whole run at a file that it cannot parse. A failed task can be rescued.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  path:
    description: The absolute path of the file, on the controller.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Load the patch tasks
  baremetal.gpu.load_hook:
    path: /srv/hooks/patch.yml
"""

RETURN = r""
