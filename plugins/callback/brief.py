# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Print only what changes, what fails, and the summary
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Prints one line for each change, which names all the hosts that had it, and prints failures and warnings in full.
  - Other tasks than the collection's are printed as usual if they change something, fail or have a message.
  - The play recap is Ansible's own. With C(-v), all of the output is.
requirements:
  - Set C(stdout_callback = baremetal.gpu.brief) in the C([defaults]) section of C(ansible.cfg).
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""

from ..plugin_utils.ansible_api.output import BriefOutput


class CallbackModule(BriefOutput):
    CALLBACK_NAME = "baremetal.gpu.brief"
