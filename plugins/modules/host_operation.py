#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_operation
short_description: The host's half of maintenance and of node_reboot (private)
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Observes the host, stores its maintenance operation and starts its reboot, under the host's lock.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  store:
    description: The operation to store.
    type: dict
  replacing:
    description: The operation that must be stored now.
    type: dict
  reboot:
    description: The reboot to start.
    type: dict
  confirm:
    description: Whether to note that the latest reboot was seen to finish.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read the host's operation
  baremetal.gpu.host_operation:
"""

RETURN = r""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import serial
from ..module_utils.basics.record import Record
from ..module_utils.host.converge import serve
from ..module_utils.host.observation import Observation
from ..module_utils.maintenance import operation, reboot
from ..module_utils.maintenance.operation import Operation

ARGUMENTS = {
    "store": {"type": "dict"},
    "replacing": {"type": "dict"},
    "reboot": {"type": "dict"},
    "confirm": {"type": "bool", "default": False},
}


def work(options: dict[str, Any], host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    started = None
    if options["store"]:
        operation.expect(record, options["replacing"] and serial.load(Operation, options["replacing"]))
    if request := options["reboot"]:
        permission = serial.load(reboot.Permission, request["permission"])
        started = reboot.start(record, host, request["request_id"], request["reason"], permission, apply)
    if apply and options["store"]:
        operation.store(record, serial.load(Operation, options["store"]))
    if apply and options["confirm"]:
        reboot.confirm(record, host.system.boot_id)
    return dict(serial.dump({"host": host, "operation": operation.current(record), "reboot": started}))


def main() -> None:
    serve(AnsibleModule(ARGUMENTS, supports_check_mode=True), dict, work)


if __name__ == "__main__":
    main()
