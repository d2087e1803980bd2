"""Asking the product about many cases in one call. Under emulation, each Ansible module would take a minute."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from .guest import Guest
from .images import NEW_DRIVER
from .tree import Tree

FOLDER = "/opt/verdicts"


def install(tree: Tree) -> None:
    sources = "/mnt/plugins/module_utils /mnt/tests/vm/verdicts_inside.py"
    tree.sh(f"mkdir -p {FOLDER}; cp -r {sources} {FOLDER}; python3 -m compileall -qf {FOLDER}")
    # In a chroot the root's device is called "overlay", and GRUB's menu would seem to be another system's.
    tree.sh("ln -s /dev/vda2 /overlay")


def of_cases(
    place: Guest | Tree, cases: Mapping[str, str], question: str = "check", module_options: str = ""
) -> dict[str, dict[str, Any]]:
    """Run each case's script, and return the first finding for each.

    The question is "check" for the boot check, "load" to try modprobe as well, "admit" for the check before a change,
    or "configure" to write the module's settings.
    """
    arguments = shlex.join([question, NEW_DRIVER, module_options])
    command = f"python3 {FOLDER}/verdicts_inside.py $(uname -r) {arguments}"
    answers: dict[str, dict[str, Any]] = json.loads(place.sh(command, json.dumps(cases).encode()))
    print(json.dumps(answers, indent=1))
    return answers


def of(place: Guest | Tree, script: str = "", question: str = "check", module_options: str = "") -> dict[str, Any]:
    return of_cases(place, {"": script}, question, module_options)[""]


def commands_in(finding: Mapping[str, Any]) -> list[str]:
    return re.findall("`(.*?)`", finding["remedy"])
