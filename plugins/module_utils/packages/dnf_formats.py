"""Reading and writing dnf's and rpm's text formats."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ..basics.versions import numbers
from .kernels import RPM_KERNEL
from .model import Build, Transaction, without_architecture

MODULE = "nvidia-driver"
QUERY_FORMAT = "%{name} %{arch} %{epoch}:%{version}-%{release}\n"
LIST_INSTALLED = ["rpm", "--query", "--all", f"--queryformat={QUERY_FORMAT}"]
ARCHITECTURES = "x86_64|aarch64|noarch"


def versions(listing: str) -> list[tuple[str, str]]:
    """Read lines of name, architecture and epoch:version-release."""
    return re.findall(rf"^(\S+) (?:{ARCHITECTURES}) (?:0:|\(none\):)?(\S+)$", listing, re.MULTILINE)


def installed(listing: str) -> dict[str, str]:
    """Read the same lines, by `key`. Of a kernel's several versions, this has the newest."""
    rows = re.findall(rf"^(\S+) ({ARCHITECTURES}|i686) (?:0:|\(none\):)?(\S+)$", listing, re.MULTILINE)
    return {key(*row): row[2] for row in sorted(rows, key=lambda row: numbers(row[2]))}


def key(name: str, architecture: str, version: str) -> str:
    """Name a package so that dnf takes it for no other: headers are installed side by side, as are 32-bit libraries."""
    if re.fullmatch(rf"{RPM_KERNEL}-devel", name):
        return f"{name}-{version}"
    return f"{name}.i686" if architecture == "i686" else name


def exact(name: str, version: str) -> str:
    native = without_architecture(name)
    return name if name.endswith(f"-{version}") else f"{native}-{version}{name.removeprefix(native)}"


def transaction(output: str) -> Transaction:
    """Read the table that dnf prints before it asks. A long name pushes the rest of its row to the next line."""
    installs: dict[str, str] = {}
    removals = [key(*each) for each in re.findall(r"^\s+replacing\s+(\S+)\.(\w+) +(\S+)", output, re.MULTILINE)]
    for heading, table in re.findall(
        r"^(Installing|Upgrading|Downgrading|Removing)[^:\n]*:\n((?: .*\n)*)", output, re.MULTILINE
    ):
        rows = re.findall(rf"^ (\S+)\s+({ARCHITECTURES}|i686)\s+(\S+)", table, re.MULTILINE)
        packages = {key(*row): row[2] for row in rows}
        if heading == "Removing":
            removals += packages
        else:
            installs |= packages
    return Transaction(installs, [name for name in removals if name not in installs])


def exclusions(builds: Iterable[Build]) -> list[str]:
    """Return one option for each name, since Linux limits the length of a single argument."""
    by_name: dict[str, list[str]] = {}
    for build in builds:
        by_name.setdefault(build.name, []).append(f"{build.name}-{build.version}")
    return [f"--exclude={','.join(each)}" for each in by_name.values()]


def errors(output: str) -> str:
    found = re.search(
        r"^(?:Error|Errors during|No match|All matches|.*scriptlet failed).*", output, re.MULTILINE | re.DOTALL
    )
    return found[0] if found else output[-500:]


def streams(module_list: str) -> list[str]:
    return re.findall(rf"^{MODULE}\s+(\S+)", module_list, re.MULTILINE)


def module_state(stream: str) -> str:
    return f"[{MODULE}]\nname={MODULE}\nstream={stream}\nprofiles=\nstate=enabled\n"


def locked_names(text: str) -> set[str]:
    return set(re.findall(r"^([\w.+-]+)-\d+:", text, re.MULTILINE))


def with_locks(text: str, component: str, pins: Mapping[str, str]) -> str:
    """Return the versionlock list with our block replaced, and everyone else's lines as they were."""
    # Hosts have these marks in their files, so they must not change.
    start, end = f"# Begin baremetal.gpu {component}\n", f"# End baremetal.gpu {component}\n"
    # One line for each name: dnf silently drops a glob that has an epoch.
    locks = "".join(f"{name}-{'' if ':' in version else '0:'}{version}.*\n" for name, version in sorted(pins.items()))
    block = f"{start}{locks}{end}" if pins else ""
    if start in text and end in text:
        return text[: text.index(start)] + block + text[text.index(end) + len(end) :]
    return text + ("\n" if block and text and not text.endswith("\n") else "") + block
