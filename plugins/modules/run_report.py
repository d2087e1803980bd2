#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_report
short_description: Report on a run (private)
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Ends each playbook with its summary, its result for AWX and the hosts that fail.
  - This is a private part of the collection. Its options and results can change in any release.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  task:
    description: What to do. C(plugins/action/run_report.py) names the function behind each choice.
    type: str
    required: true
    choices:
      keep_host: In a rescue section, keep a host that one of the collection's tasks has failed.
      summary: Once, print the table of hosts and the findings.
      findings: Once, print only the findings.
      read_status: Read where the host stands.
      status: Once, print where each pool and node stands, and write the reports.
      plan: Once, print what a rollout would do.
      health: Once, add the cluster's view and print the health report.
      verification: Once, print the table of hosts and the figures of their GPUs, and write the reports.
  name_reboots:
    description: For V(summary), call a host that was rebooted C(rebooted), and not C(ready).
    type: bool
  done:
    description: For V(findings), the state of a host that has none.
    type: str
"""

EXAMPLES = r"""
- name: Summary
  baremetal.gpu.run_report:
    task: summary
  register: baremetal_gpu_summary
  run_once: true
"""

RETURN = r""
