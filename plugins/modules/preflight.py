#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: Check the tags, and inspect each host (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Starts each playbook. The options of V(inspect) spell out what the playbook is for, and later tasks follow them.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/preflight.py) names the function behind each choice.
    type: str
    required: true
    choices:
      check_tags: Once, tell whether the tags select any of the playbook, and refuse a harmful selection.
      inspect: Check the variables, read the host and plan its changes, in one remote call.
  roles:
    description: For V(check_tags), the playbook's tags.
    type: list
    elements: str
  inseparable:
    description: For V(check_tags), the roles whose work the playbook does and cannot leave out.
    type: list
    elements: str
  report_as:
    description: The playbook's name in the result for AWX. Nothing else depends on it.
    type: str
  plan:
    description: The components to plan, and any of V(health), V(updates) and V(operator).
    type: list
    elements: str
  plan_follows_tags:
    description: Leave out the components whose roles the tags do not select.
    type: bool
  operations:
    description: The kinds of maintenance that the run may start, of V(reboot), V(reconfigure), V(verify) and
      V(repair). It finishes any kind that has begun.
    type: list
    elements: str
  default_wait:
    description: How many seconds the run waits for jobs, unless C(gpu_maintenance_wait) is set.
    type: int
  dry_run:
    description: Store no pool and download nothing, also outside check mode.
    type: bool
  earlier_revision:
    description: Return each pool to an earlier revision, instead of following its declaration.
    type: bool
  stage_toolkit:
    description: Stage a new toolkit even on an idle host, so that the canary tests it.
    type: bool
  ignore_rollout:
    description: Leave the hosts' rollout requests as they are.
    type: bool
  advisory_health:
    description: Only report the hosts' health, unless C(gpu_maintenance_on_findings) is true.
    type: bool
  expect_declared_version:
    description: Judge the loaded driver by C(nvidia_driver_version), and not by the host's record.
    type: bool
  is_scheduled:
    description: For V(inspect), whether C(status.yml) is to tell when the playbook last ran.
    type: bool
  ask_slurm:
    description: Whether to ask Slurm about the host's node. It is asked unless this is false.
    type: bool
"""

EXAMPLES = r"""
- name: Inspect the host and plan its driver
  baremetal.gpu.preflight:
    task: inspect
    report_as: site
    plan: [driver, toolkit]
  register: baremetal_gpu_host
"""

RETURN = r""
