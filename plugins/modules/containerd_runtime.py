#!/usr/bin/python
# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: containerd_runtime
short_description: Give containerd the nvidia handler, with CDI
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - On containerd 2.x, writes C(conf.d/99-nvidia.toml) in the root file's config version, and has the root import it.
  - On 1.x, where an import replaces the whole CRI table, edits the file that owns that table.
  - The handler gets runc's settings, such as C(base_runtime_spec), except those that the files already give it.
  - containerd reads the result before it lands. Any change beyond the handler and CDI is refused, and so is a
    configuration on which CRI does not load.
  - After a restart the running daemon is asked through CRI. If it lacks the handler, the old files are restored.
  - Does nothing on a host without containerd. Where another tool owns the runtime, it says what to set there,
    unless O(executable) or O(config) is given.
requirements:
  - tomlkit, on the controller
extends_documentation_fragment:
  - baremetal.gpu.common.changes
options:
  executable:
    description: The containerd program. By default, the one that C(containerd.service) runs, or the one on the path.
    type: str
  config:
    description: The root file. By default, C(/etc/containerd/config.toml), unless the service names another.
    type: str
  restart:
    description:
      - Whether to restart a running daemon that lacks the handler. With V(false), no daemon is needed.
      - No restart is made while GPU jobs run, or if it would stop containers. The change is then left out, with a
        warning.
    type: bool
    default: true
  set_as_default:
    description: Whether nvidia is the default runtime. If unset, the default stays as it is.
    type: bool
  enable_cri:
    description: Whether the CRI plugin may be taken out of C(disabled_plugins).
    type: bool
    default: false
  excused:
    description: The systemd units and programs that hold up no restart, such as a monitoring agent with a GPU open.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Add the nvidia handler
  baremetal.gpu.containerd_runtime:

- name: Prepare an image whose daemon is not running
  baremetal.gpu.containerd_runtime:
    restart: false
"""

RETURN = r"""
release:
  description: containerd's version, or null if the host has none.
  returned: success
  type: str
  sample: 2.3.2
config_version:
  description: The config version that was written.
  returned: success
  type: int
restarted:
  description: Whether the daemon was restarted.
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
