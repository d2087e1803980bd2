#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_reboot
short_description: Reboot an idle host exactly once
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Stores the boot ID on the host, reboots, and waits for a well-formed, different one.
  - If a run is killed, running it again finishes the same reboot and starts no second one.
  - On a host whose driver the collection manages, first runs the boot check, to see that the next boot will load it.
  - Refuses a host that runs jobs, containers, a kubelet, slurmd or a control plane, or on which a program blocks
    shutdown. It never reboots the controller.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  request_id:
    description:
      - Names this reboot. If the host's latest reboot had this name, nothing is done.
      - Without it, each call that follows a finished one reboots again.
    type: str
    default: ""
  reason:
    description: Why, for the host's record.
    type: str
    default: ""
  force:
    description: Reboot whatever runs on the host or blocks shutdown, and without the boot check. This kills its jobs.
    type: bool
    default: false
  excused:
    description:
      - The systemd units, programs and containers whose work is no job, as in V(node-exporter.service) or V(nvitop).
      - A name must match whole. Shell wildcards work.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds to wait for the host to come back.
    type: int
    default: 1800
"""

EXAMPLES = r"""
- name: Reboot once for a firmware update, however often the play is run
  baremetal.gpu.node_reboot:
    request_id: bios-2.14
    reason: BIOS update
"""

RETURN = r"""
rebooted:
  description: Whether this call started the reboot and saw it finish.
  returned: success
  type: bool
old_boot_id:
  description: The boot that the request ended.
  returned: success
  type: str
boot_id:
  description: The present boot.
  returned: success
  type: str
findings:
  description:
    - The cause of a failure, or what the boot check could not know.
    - M(baremetal.gpu.gpu_health_info) describes their form.
  returned: if there are any
  type: list
  elements: dict
"""
