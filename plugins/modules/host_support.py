#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_support
short_description: The host's half of a support bundle (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Reads the host and its logs. It changes nothing.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do.
    type: str
    required: true
    choices:
      inspect: Read the host's state, its health and its GPUs' history.
      collect: Collect the files, and return their first piece.
      fetch: Return a further piece.
  arguments:
    description: The task's arguments.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Collect the files
  baremetal.gpu.host_support:
    task: collect
    arguments: {limits: {size: 50000000, seconds: 300}, gpus: [], busy: true, hang: ""}
"""

RETURN = r""

from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry, record, serial
from ..module_utils.support import inspection, parcel
from ..module_utils.support.model import Limits

TASKS: dict[str, Callable[..., object]] = {
    "inspect": inspection.inspect,
    "collect": lambda limits, **rest: parcel.collect(serial.load(Limits, limits), **rest),
    "fetch": parcel.fetch,
}


def work(task: str, arguments: dict[str, Any]) -> dict[str, Any]:
    record.require_root()
    return {"changed": False, "answer": serial.dump(TASKS[task](**arguments))}


def main() -> None:
    arguments = {
        "task": {"type": "str", "required": True, "choices": list(TASKS)},
        "arguments": {"type": "dict", "required": True},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    entry.serve(module, lambda: work(module.params["task"], module.params["arguments"]))


if __name__ == "__main__":
    main()
