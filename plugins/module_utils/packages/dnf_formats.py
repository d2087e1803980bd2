"""Reading and writing dnf's and rpm's text formats."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .model import Transaction

MODULE = "nvidia-driver"
QUERY_FORMAT = "%{name} %{arch} %{epoch}:%{version}-%{release}\n"
LIST_INSTALLED = ["rpm", "--query", "--all", f"--queryformat={QUERY_FORMAT}"]
ARCHITECTURES = "x86_64|aarch64|noarch"


def versions(listing: str) -> list[tuple[str, str]]:
    """Read lines of name, architecture and epoch:version-release."""
    return re.findall(rf"^(\S+) (?:{ARCHITECTURES}) (?:0:|\(none\):)?(\S+)$", listing, re.MULTILINE)


def transaction(output: str) -> Transaction:
    """Read the table that dnf prints before it asks. A long name pushes the rest of its row to the next line."""
    installs: dict[str, str] = {}
    removals = re.findall(r"^\s+replacing\s+(\S+)\.\w+ ", output, re.MULTILINE)
    for heading, rows in re.findall(
        r"^(Installing|Upgrading|Downgrading|Removing)[^:\n]*:\n((?: .*\n)*)", output, re.MULTILINE
    ):
        packages = dict(re.findall(rf"^ (\S+)\s+(?:{ARCHITECTURES})\s+(\S+)", rows, re.MULTILINE))
        if heading == "Removing":
            removals += packages
        else:
            installs |= packages
    return Transaction(installs, [name for name in removals if name not in installs])


def errors(output: str) -> str:
    found = re.search(
        r"^(?:Error|Errors during|No match|All matches|.*scriptlet failed).*", output, re.MULTILINE | re.DOTALL
    )
    return found[0] if found else output[-500:]


def streams(module_list: str) -> list[str]:
    return re.findall(rf"^{MODULE}\s+(\S+)", module_list, re.MULTILINE)


def module_state(stream: str) -> str:
    return f"[{MODULE}]\nname={MODULE}\nstream={stream}\nprofiles=\nstate=enabled\n"


def with_locks(text: str, component: str, pins: Mapping[str, str]) -> str:
    """Return the versionlock list with our block replaced, and everyone else's lines as they were."""
    start, end = f"# Begin baremetal.gpu {component}\n", f"# End baremetal.gpu {component}\n"
    # One line for each name: dnf silently drops a glob that has an epoch.
    locks = "".join(f"{name}-{'' if ':' in version else '0:'}{version}.*\n" for name, version in sorted(pins.items()))
    block = f"{start}{locks}{end}" if pins else ""
    if start in text and end in text:
        return text[: text.index(start)] + block + text[text.index(end) + len(end) :]
    return text + ("\n" if block and text and not text.endswith("\n") else "") + block
