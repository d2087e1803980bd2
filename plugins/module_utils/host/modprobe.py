"""What modprobe's files and the kernel's command line say about a module."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..basics.files import read_value
from . import kernel_options

ROOT = ""
# A file hides those of its name in later folders. /run is left out, since a boot empties it.
FOLDERS = ("/etc/modprobe.d", "/usr/local/lib/modprobe.d", "/usr/lib/modprobe.d", "/lib/modprobe.d")


def read(path: str) -> str:
    return read_value(ROOT + path)


@dataclass(frozen=True)
class Rules:
    lines: list[list[str]]
    command_line: str = ""

    @classmethod
    def parse(cls, text: str, command_line: str = "") -> Rules:
        return cls([line.split() for line in text.replace("\\\n", "").splitlines()], command_line)

    @classmethod
    def among(cls, paths: Iterable[str], text_of: Callable[[str], str], command_line: str) -> Rules:
        """Take modprobe's files from these paths."""
        ours = [path for path in paths if path.endswith(".conf") and posixpath.dirname(path) in FOLDERS]
        ours.sort(key=lambda path: FOLDERS.index(posixpath.dirname(path)), reverse=True)
        by_name = {posixpath.basename(path): path for path in ours}
        return cls.parse("\n".join(text_of(by_name[name]) for name in sorted(by_name)), command_line)

    @classmethod
    def of_the_host(cls, command_line: str) -> Rules:
        paths = (path.removeprefix(ROOT) for folder in FOLDERS for path in glob.glob(f"{ROOT}{folder}/*"))
        return cls.among(paths, read, command_line)

    def options(self, module: str) -> list[str]:
        return [word for words in self._rules("options", module) for word in words]

    def is_listed(self, module: str, *parameters: str) -> bool:
        """Tell whether one of these parameters of the command line names the module."""
        lists = (value for name in parameters for value in kernel_options.values(self.command_line, name))
        return any(module in value.replace("-", "_").split(",") for value in lists)

    def is_blacklisted(self, module: str) -> bool:
        """Such a module does not load for a device, but does when it is asked for by name."""
        return bool(self._rules("blacklist", module)) or self.is_listed(module, "modprobe.blacklist")

    def is_disabled(self, module: str) -> bool:
        """Such a module never takes a device."""
        installs = [" ".join(words) for words in self._rules("install", module)]
        if any(re.fullmatch(r"(\S*/)?(true|false)", each) for each in installs[:1]):
            return True
        modes = [word.partition("=")[2] for word in self.options(module) if word.startswith("modeset=")]
        modes += kernel_options.values(self.command_line, f"{module}.modeset")
        if not modes and kernel_options.values(self.command_line, "nomodeset"):
            modes = ["0"]
        return (module == "nouveau" and modes[-1:] == ["0"]) or self.is_listed(module, "module_blacklist")

    def _rules(self, command: str, module: str) -> list[list[str]]:
        named = (words for words in self.lines if len(words) > 1 and words[1].replace("-", "_") == module)
        return [words[2:] for words in named if words[0] == command]
