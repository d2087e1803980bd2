#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verify
short_description: Prove that a host's GPUs compute, and are as fast as they were
version_added: 0.2.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Runs a CUDA probe on each GPU or MIG instance, through the driver's own library. It needs root, and no toolkit.
  - Compares each GPU's figures with its earlier ones and its siblings', and keeps them in the host's record.
  - Never starts beside a job, and ends when one begins. It does not cordon the node; C(verify.yml) does.
  - Does not fail because a GPU does. Look at RV(status). In check mode it runs nothing, and is skipped.
notes:
  - The probe's kernels have not yet run on a real GPU. C(docs/judging.md) says when they may condemn one.
extends_documentation_fragment:
  - baremetal.gpu.common.no_diff
options:
  level:
    description:
      - V(quick) aims at seconds, and V(standard) at two minutes, with bandwidth and most of the memory.
      - V(burn-in) goes on for O(duration).
    type: str
    choices: [quick, standard, burn-in]
    default: quick
  duration:
    description: The seconds of a burn-in. That level needs it, and the others refuse it.
    type: int
  tools:
    description: Which of C(dcgmi diag) and nccl-tests to run as well, where they are installed.
    type: list
    elements: str
    choices: [dcgm, nccl]
    default: []
  excused:
    description: The systemd units, programs, containers and pods' uids whose work is no job.
    type: list
    elements: str
    default: []
  slow_is_fatal:
    description: Whether a GPU that is far slower than it was, or than its siblings, fails the host.
    type: bool
    default: false
  accept_figures:
    description: Take this run's figures as what the GPUs should do at this level, as after lowering a power limit.
    type: bool
    default: false
  action:
    description:
      - V(run) waits for the verdict.
      - V(start) leaves the run to a process on the host, which outlives the play. It starts each O(run_id) once.
      - V(result) asks how that run is doing, and V(stop) ends it.
    type: str
    choices: [run, start, result, stop]
    default: run
  run_id:
    description: A name for the run, which every action but V(run) needs. The host remembers its latest eight runs.
    type: str
"""

EXAMPLES = r"""
- name: Verify the GPUs
  baremetal.gpu.gpu_verify:
  register: verification
  failed_when: verification.status | default('') != 'passed'

- name: Start a burn-in of an hour
  baremetal.gpu.gpu_verify:
    action: start
    run_id: delivery
    level: burn-in
    duration: 3600

- name: Wait for its verdict
  baremetal.gpu.gpu_verify:
    action: result
    run_id: delivery
  register: burn_in
  until: burn_in.status != 'running'
  retries: 90
  delay: 60
"""

RETURN = r"""
status:
  description: V(passed), V(failed), V(unverified), or V(running) while a detached run goes on.
  returned: success
  type: str
measurement:
  description: What the probe found.
  returned: once the run has ended
  type: dict
  contains:
    level:
      description: The level that was asked for.
      type: str
    at:
      description: When, in seconds since 1970.
      type: int
    probe:
      description: A digest of the probe. Only figures with the same one compare.
      type: str
    driver:
      description: The driver's version.
      type: str
    kernel:
      description: The kernel's release.
      type: str
    devices:
      description:
        - Each GPU or MIG instance, with its C(uuid), C(name), C(pci_address), C(index), C(outcome) and C(figures).
        - Its C(temperature) is the highest under load, in degrees Celsius, or null.
        - The outcome is V(right), V(busy), V(not_run), V(broken), V(wrong), V(faulted) or V(hung).
        - The figures C(host_to_gpu), C(gpu_to_host), C(on_gpu) and C(peer) are in GB/s, and C(arithmetic) in GFLOP/s.
      type: list
      elements: dict
tools:
  description: The C(name), C(status) and C(figures) of each tool that was run.
  returned: once the run has ended
  type: list
  elements: dict
findings:
  description: What was found, the fatal first, in the form that M(baremetal.gpu.gpu_health_info) describes.
  returned: always
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.basics import entry, record, serial
from ..module_utils.host.observation import Observation, observe
from ..module_utils.verify import options, verification
from ..module_utils.verify.model import RIGHT


def work(given: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    request, action, run_id = options.read(given), given["action"], given["run_id"]
    if check_mode and action != "result":
        return {"changed": False, "skipped": True, "msg": "Check mode runs nothing on the GPUs.", "findings": []}
    if action == "run":
        tested = verification.verify(request, _at_rest())
        accepted = request.accept_figures and any(each.outcome == RIGHT for each in tested.measurement.devices)
        return {"changed": accepted, **serial.dump(tested)}
    changed = False
    if action == "start":
        changed = verification.start(request, _at_rest(), run_id)
    elif action == "stop":
        changed = verification.stop(run_id)
    verdict = verification.result(run_id)
    return {"changed": changed, **(serial.dump(verdict) if verdict else {"status": "running", "findings": []})}


def _at_rest() -> Observation:
    """Wait for any change to end. A GPU whose driver is being replaced would fail the probe."""
    with record.opened(writable=True):
        return observe()


def main() -> None:
    module = AnsibleModule(options.ARGUMENTS, supports_check_mode=True)
    entry.serve(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
