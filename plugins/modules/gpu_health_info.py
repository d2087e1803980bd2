#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health_info
short_description: Validate a host's NVIDIA driver and GPUs
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Runs plain C(nvidia-smi), as the GPU Operator's validator does, and names the cause of any failure.
  - Also checks the driver's versions, each GPU's health, this boot's Xids, the links and the container stack.
  - Changes nothing, and does not fail because a host is sick. It works on hosts that this collection never set up.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  timeout:
    description: Seconds to wait for each call of C(nvidia-smi). After one hang no further call is made.
    type: float
    default: 60
  expected_version:
    description: The branch or version that should be loaded. By default, the one in the host's record, if it has one.
    type: raw
  expected_gpus:
    description: How many GPUs the host should have. By default, as many as its record says it has had.
    type: int
  waivers:
    description:
      - Findings to accept. Each has C(code) and C(reason), and may have C(gpu), a PCI address.
      - A waived finding is still returned, and does not count against RV(healthy).
    type: list
    elements: dict
    default: []
  link_severity:
    description: The severity of a degraded NVLink, InfiniBand or RoCE link.
    type: str
    choices: [warning, fatal]
    default: warning
"""

EXAMPLES = r"""
- name: Validate the host
  baremetal.gpu.gpu_health_info:
  register: health

- name: Go on only with healthy hosts
  ansible.builtin.assert:
    that: health.healthy
"""

RETURN = r"""
healthy:
  description: Whether every fatal finding is absent or waived.
  returned: success
  type: bool
driver_version:
  description: The version of the loaded driver, or null.
  returned: success
  type: str
gpus:
  description: The GPUs that the driver reports.
  returned: success
  type: list
  elements: dict
  contains:
    pci_address:
      description: The address as sysfs spells it.
      type: str
      sample: "0000:07:00.0"
    name:
      description: The product name.
      type: str
    uuid:
      description: The GPU's UUID.
      type: str
    memory_mib:
      description: The size of its memory.
      type: int
    serial:
      description: The board's serial number, or null.
      type: str
    mig_mode:
      description: V(Enabled), V(Disabled), or null on a GPU without MIG.
      type: str
    part_number:
      description: The board's part number, or null.
      type: str
    vbios:
      description: The version of its VBIOS, or null.
      type: str
    counters:
      description: Its lifetime counts of memory errors, remapped rows and retired pages, without those that are zero.
      type: dict
      sample: {dram_uncorrectable: 2, rows_remapped_uncorrectable: 1}
slurm:
  description: The host's GPUs in Slurm's terms. It is null unless slurmd runs and every GPU answers.
  returned: success
  type: dict
  contains:
    node:
      description: The node's name in Slurm.
      type: str
    gres:
      description: The value for C(Gres=) in the node's line of C(slurm.conf).
      type: str
      sample: "gpu:nvidia_h100_pcie:2"
    gres_conf:
      description: The node's lines for C(gres.conf).
      type: list
      elements: str
validator:
  description: The GPU Operator validator's stages in order, as predicted for this host.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The stage's init container.
      type: str
      sample: driver-validation
    outcome:
      description: V(passes), V(fails) or V(not reached).
      type: str
    cause:
      description: The code of the finding that makes it fail, or null.
      type: str
findings:
  description: What is wrong, root cause first.
  returned: always
  type: list
  elements: dict
  contains:
    code:
      description: A stable name. C(docs/findings.md) lists them all.
      type: str
      sample: inforom_corrupt
    severity:
      description: V(fatal) or V(warning).
      type: str
    kind:
      description: What it takes to mend it, one of V(hardware), V(reboot) and V(configuration).
      type: str
    gpu:
      description: The PCI address of the GPU concerned, or null.
      type: str
    evidence:
      description: What was seen.
      type: str
    remedy:
      description: The next step.
      type: str
    consequences:
      description: Findings of the same form that follow from this one.
      type: list
      elements: dict
    waived:
      description: The reason of the waiver that covers it, or null.
      type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry, serial
from ..module_utils.health.assess import assess
from ..module_utils.health.request import ARGUMENTS, Request
from ..module_utils.host.observation import observe


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)

    def work() -> dict[str, object]:
        return {"changed": False, **serial.dump(assess(observe(), Request.from_options(module.params), None, True))}

    entry.serve(module, work)


if __name__ == "__main__":
    main()
