#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: containerd_files
short_description: The host's half of containerd_runtime (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Reads containerd configurations, makes dry runs of them and applies them, for M(baremetal.gpu.containerd_runtime).
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  inspect:
    description: The executable and the root file to inspect, and the work that is excused.
    type: dict
  dump:
    description: Edits for a dry run in a scratch folder, as JSON.
    type: str
  land:
    description: A validated change, as JSON.
    type: str
"""

EXAMPLES = r"""
- name: Inspect containerd
  baremetal.gpu.containerd_files:
    inspect:
      executable:
      config:
      excused: []
"""

RETURN = r""

import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry, serial
from ..module_utils.containerd import config_tree, inspection, transaction
from ..module_utils.host import workload

# Configuration files can hold registry passwords, which must stay out of the host's log.
ARGUMENTS = {
    "inspect": {"type": "dict"},
    "dump": {"type": "str", "no_log": True},
    "land": {"type": "str", "no_log": True},
}


def work(options: dict[str, Any], apply: bool) -> dict[str, Any]:
    if asked := options["inspect"]:
        return inspection.answer(asked["executable"], asked["config"], workload.observe().excusing(asked["excused"]))
    if options["dump"]:
        return {"dump": serial.dump(config_tree.dump(**json.loads(options["dump"])))}
    harm = transaction.land(serial.load(transaction.Change, json.loads(options["land"]))) if apply else ""
    return {"changed": not harm, "harm": harm}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, required_one_of=[list(ARGUMENTS)], supports_check_mode=True)
    entry.serve(module, lambda: work(module.params, apply=not module.check_mode))


if __name__ == "__main__":
    main()
