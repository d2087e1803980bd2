#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_toolkit
short_description: Install and hold the NVIDIA Container Toolkit
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Holds the toolkit's four packages at one version, and has the CDI spec regenerated at each boot.
  - Adopts a working toolkit of 1.18.0 or later as it is.
  - While GPU jobs run, a change is only downloaded and recorded, because the packages reload systemd.
extends_documentation_fragment:
  - baremetal.gpu.common.changes
  - baremetal.gpu.common.repository
options:
  version:
    description: The toolkit's version, 1.18.0 or later. If unset, a new host gets 1.20.0 and others keep theirs.
    type: raw
  stage:
    description: Whether to stage another version even if no GPU job runs. C(rollout.yml) then installs it.
    type: bool
    default: false
  keep_newer:
    description:
      - Whether a newer toolkit that someone else installed stays, although O(version) is set.
      - The playbooks set this where the pool chose the version, and you did not.
    type: bool
    default: false
  settings:
    description: Keys of C(/etc/nvidia-container-runtime/config.toml), with dots, and their values. Other keys stay.
    type: dict
    default: {}
  trust_visible_devices:
    description:
      - Whether an unprivileged container may claim GPUs through E(NVIDIA_VISIBLE_DEVICES), bypassing the scheduler.
      - If unset, the runtime's setting stays as it is.
    type: bool
  excused:
    description: The systemd units and programs whose use of a GPU defers no change, such as a monitoring agent.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Install the container toolkit
  baremetal.gpu.nvidia_toolkit:
    version: 1.20.0
"""

RETURN = r"""
version:
  description: The package version of the installed toolkit, or null if its first install is staged.
  returned: success
  type: str
  sample: 1.20.0-1
packages:
  description: The held packages and their versions.
  returned: success
  type: dict
staged:
  description: The package version of a toolkit that waits for the GPU jobs to end, or null.
  returned: success
  type: str
only_staged:
  description: Whether the one change was to stage packages, so that the host runs what it ran before.
  returned: success
  type: bool
changes:
  description: What was done, in words.
  returned: success
  type: list
  elements: str
findings:
  description: Warnings, or the cause of a failure, in the form that M(baremetal.gpu.gpu_health_info) describes.
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.converge import EXCUSED, serve
from ..module_utils.toolkit.ensure import ARGUMENTS, Request, ensure


def main() -> None:
    serve(AnsibleModule(ARGUMENTS | EXCUSED, supports_check_mode=True), Request.from_options, ensure)


if __name__ == "__main__":
    main()
