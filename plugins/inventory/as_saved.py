# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: as_saved
short_description: Read INI and YAML inventories however they were saved
version_added: 0.1.0
author: baremetal.gpu contributors (!UNKNOWN)
description:
  - Reads an INI file that starts with a byte-order mark, a file in UTF-16, and a YAML file of several documents.
    Ansible's own plugins drop or misread these. Every other file is left to them.
  - Later documents add to earlier ones, as later inventory files do.
"""

EXAMPLES = r"""
# In ansible.cfg, before Ansible's own plugins:
#
# [inventory]
# enable_plugins = baremetal.gpu.as_saved, host_list, script, auto, yaml, ini, toml
"""

import tempfile
from pathlib import Path
from typing import Any

from ansible.plugins.inventory import BaseInventoryPlugin

from ..plugin_utils.ansible_api.inventory import parse_with
from ..plugin_utils.basics import inventory_files


class InventoryModule(BaseInventoryPlugin):
    NAME = "baremetal.gpu.as_saved"

    def verify_file(self, path: str) -> bool:
        return inventory_files.mend(Path(path)) is not None

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        if not (mended := inventory_files.mend(Path(path))):
            return
        for document in mended.documents:
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, Path(path).name)
                copy.write_text(document, encoding="utf-8")
                parse_with(mended.plugin, inventory, loader, str(copy), cache)
