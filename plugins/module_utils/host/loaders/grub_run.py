"""One dry run of GRUB: its script, its menu, and the entry that it then starts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Union

from ...basics import commands
from ...basics.findings import quote
from . import blscfg, disk, efi, grub_conditions, grub_files, grub_menu, grub_script, images
from .entry import GRUB, NextBoot
from .grub_menu import Item
from .grub_script import Statement, Unreadable

UNKNOWN = "\0"
"""In a variable, stands for what only GRUB itself can find out."""
Status = Union[bool, str]
"""Whether a command succeeds; or the command itself, if only GRUB can tell."""
MOST_STEPS, DEEPEST = 50_000, 40
LINUX, INITRD = ("linux", "linux16", "linuxefi"), ("initrd", "initrd16", "initrdefi")
OTHER_SYSTEMS = ("multiboot", "multiboot2", "xen_hypervisor", "kfreebsd", "knetbsd", "kopenbsd", "ntldr")
LEAVING = ("fwsetup", "halt", "reboot", "exit")
SUCCEEDING = (
    "true insmod echo save_env loadfont terminal_input terminal_output serial background_image background_color "
    "sleep cryptomount password password_pbkdf2 devicetree"
).split()
FEATURES = "menuentry_id menuentry_options all_video_module default_font_path platform_search_hint timeout_style"


@dataclass
class Scope:
    """What a submenu or a `configfile` starts anew."""

    variables: dict[str, str]
    exported: set[str]
    menu: list[Item] = field(default_factory=list)

    def inner(self) -> Scope:
        return Scope({name: self.variables[name] for name in self.exported & set(self.variables)}, set(self.exported))


class Started(Exception):
    def __init__(self, boot: NextBoot) -> None:
        super().__init__()
        self.boot = boot


class Returned(Exception):
    """Ends a function."""


class Run:
    def __init__(self, config: str, instead: Mapping[str, str], answers: Mapping[str, bool]) -> None:
        """`instead` holds files as they would be; `answers`, the outcome of tests that only GRUB can make."""
        self._instead = instead
        self.config = config
        """Becomes the file with the menu, if this one only leads there."""
        self.answers = dict(answers)
        """Grows by each such test that the run meets, which it takes to fail."""
        self.environment = ""
        """The first environment block that the script asked for."""
        self.chosen: Item | None = None
        self.uses_bls = False
        self._functions: dict[str, list[Statement]] = {}
        self._loaded: NextBoot | None = None
        self._failed: NextBoot | None = None
        self._doubt, self._steps, self._depth = "", 0, 0
        self._only_list = False
        variables = {f"feature_{name}": "y" for name in FEATURES.split()}
        variables["grub_platform"] = "efi" if disk.at(efi.FOLDER).is_dir() else "pc"
        variables.update(prefix=grub_files.HOST + config.rpartition("/")[0], root="hd0", menuentry_id_option="--id")
        self._scope = Scope(variables, {*variables, "config_directory"})

    def boot(self) -> NextBoot:
        try:
            self._configfile(grub_files.HOST + self.config)
            found = self._failed or NextBoot("", doubt=f"GRUB finds nothing to boot in {self.config}.")
        except Started as started:
            found = started.boot
        return replace(found, loader=GRUB, doubt=self._doubt or found.doubt)

    def entries(self) -> list[tuple[str, Item, NextBoot]]:
        """Return each entry that loads a kernel, with the value of `default` that names it."""
        self._only_list = True
        with suppress(Started):
            self._configfile(grub_files.HOST + self.config)
        return list(self._list(""))

    def _list(self, path: str) -> Iterator[tuple[str, Item, NextBoot]]:
        outer = self._scope
        for item in list(outer.menu):
            name, self._loaded = path + item.id.replace(">", ">>"), None
            self._scope = outer.inner() if item.is_submenu else Scope(dict(outer.variables), set(outer.exported))
            self.chosen = item
            with suppress(Started):
                self._call(item.statement.blocks[0], item.arguments)
            if item.is_submenu:
                yield from self._list(f"{name}>")
            elif self._loaded:
                yield name, item, self._loaded

    def _configfile(self, path: str) -> bool:
        file, outer = self._path(path), self._scope
        if file is None:
            self._doubt = f"{self.config} leads GRUB to a menu on a file system that is not this host's."
        if file is None or (text := self._read(file)) is None:
            return False
        if not self.chosen:
            self.config = file
        self._scope = outer.inner()
        self._scope.variables["config_directory"] = path.rpartition("/")[0]
        self._call(self._parse(file, text), [])
        if self._only_list:
            raise Started(NextBoot(""))
        self._show_menu()
        self._scope = outer
        return True

    def _show_menu(self) -> None:
        menu, variables = self._scope.menu, self._scope.variables
        default, red_hat = variables.get("default", ""), self.uses_bls or "/grub2/" in self.config
        if UNKNOWN in default:
            self._doubt = f"{self.config} computes its default from something that only GRUB can read."
        if variables.get("timeout", "").startswith("-"):
            self._doubt = "GRUB has no timeout, so it waits at its menu until someone chooses an entry."
        if menu:
            first = grub_menu.choose(menu, default, red_hat) or menu[0]
            for item in (first, *grub_menu.fallbacks(menu, variables.get("fallback", ""), red_hat)):
                self._enter(item, grub_menu.split(default)[1])

    def _enter(self, item: Item, default: str) -> None:
        """Returns only if the entry fails."""
        outer, self.chosen = self._scope, item
        if item.restricted and outer.variables.get("superusers"):
            self._doubt = f"GRUB asks for a password before it starts {quote(item.title)}."
        self._scope = outer.inner() if item.is_submenu else outer
        self._scope.variables["default"] = default
        self._call(item.statement.blocks[0], item.arguments)
        if self._loaded:
            raise Started(self._loaded)
        if item.is_submenu:
            self._show_menu()
        self._scope = outer
        self._failed = self._failed or self._no_linux()

    def _call(self, block: list[Statement], arguments: list[str]) -> Status:
        variables, self._depth = self._scope.variables, self._depth + 1
        if self._depth > DEEPEST:
            raise Unreadable("it calls itself without end")
        outer = {name: variables.pop(name) for name in list(variables) if name.isdigit()}
        variables.update({str(at): value for at, value in enumerate(arguments, 1)})
        try:
            return self._block(block)
        except Returned as returned:
            return returned.args[0] in ([], ["0"])
        finally:
            self._depth -= 1
            variables.update({str(at + 1): "" for at in range(len(arguments))}, **outer)

    def _block(self, block: list[Statement]) -> Status:
        ok: Status = True
        for statement in block:
            self._steps += 1
            if self._steps > MOST_STEPS:
                raise Unreadable("it does not come to an end")
            ok = self._statement(statement)
            self._scope.variables["?"] = UNKNOWN if isinstance(ok, str) else "0" if ok else "1"
        return ok

    def _statement(self, statement: Statement) -> Status:
        keyword, blocks = statement.words[0], statement.blocks
        if keyword == "if":
            for condition, branch in zip(blocks[::2], blocks[1::2]):
                if self._holds(self._block(condition)):
                    return self._block(branch)
            return self._block(blocks[-1]) if len(blocks) % 2 else True
        if keyword in ("for", "while", "until"):
            self._doubt = f"{self.config} has a `{keyword}` loop, which the boot check does not follow."
            return True
        words = [each for word in statement.words for each in grub_script.expand(word, self._scope.variables)]
        if keyword == "function" and blocks:
            self._functions[words[-1]] = blocks[0]
        elif keyword in ("menuentry", "submenu"):
            self._scope.menu.append(Item.of(statement, words[1:]))
        elif words:
            is_negated = words[0] == "!" and words[1:]
            return not self._holds(self._command(*words[1:])) if is_negated else self._command(*words)
        return True

    def _command(self, name: str, *words: str) -> Status:
        variables, arguments = self._scope.variables, list(words)
        if name in ("[", "test"):
            return self._test(arguments[:-1] if name == "[" else arguments)
        if name in self._functions:
            return self._call(self._functions[name], arguments)
        if name in (*LINUX, *INITRD, *OTHER_SYSTEMS, *LEAVING, "chainloader", "boot"):
            return self._load(name, arguments)
        if name in ("source", ".", "configfile", "normal") and arguments:
            return self._source(arguments[0]) if name in ("source", ".") else self._configfile(arguments[0])
        if name.startswith("search"):
            return self._search(name, arguments)
        if name == "load_env":
            return self._load_env(arguments)
        if name == "return":
            raise Returned(arguments)
        if name == "set" or "=" in name:
            pairs = (each.partition("=") for each in (arguments if name == "set" else [name]))
            variables.update((key, value) for key, equals, value in pairs if equals)
        elif name == "unset":
            variables.update(dict.fromkeys(arguments, ""))
        elif name == "export":
            self._scope.exported.update(arguments)
        elif name in ("blscfg", "bls_import"):
            self._blscfg(arguments)
        elif name == "false":
            return False
        elif name not in SUCCEEDING:
            self._forget(name, arguments)
            return " ".join([name, *arguments])
        return True

    def _forget(self, name: str, arguments: list[str]) -> None:
        """Mark the variable that a command such as smbios, probe or regexp sets."""
        if target := commands.option(arguments, "--set", "-s") or (name == "read" and "".join(arguments[:1])):
            self._scope.variables[target.rpartition(":")[2]] = UNKNOWN

    def _holds(self, status: Status) -> bool:
        return self.answers.setdefault(status.replace(UNKNOWN, "..."), False) if isinstance(status, str) else status

    def _test(self, arguments: list[str]) -> Status:
        if any(UNKNOWN in each or each in grub_conditions.UNSUPPORTED for each in arguments):
            return " ".join(["test", *arguments])
        return grub_conditions.evaluate(arguments, self._has_file)

    def _has_file(self, test: str, path: str) -> bool:
        file = self._path(path)
        if file is None:
            return self._holds(f"test {test} {path}")
        return test != "-d" if file in self._instead else grub_conditions.ON_FILES[test](disk.at(file))

    def _search(self, name: str, arguments: list[str]) -> bool:
        plain = [each for each in arguments if not each.startswith("-")]
        target = next((each[6:] for each in arguments if each.startswith("--set=")), "root")
        if name != "search":  # search.fs_uuid KEY VARIABLE HINT...
            plain, target = plain[:1], [*plain, "", ""][1]
        elif "--set" in arguments and plain[1:]:
            target = commands.option(arguments, "--set") or target
        by_uuid = name == "search.fs_uuid" or {"--fs-uuid", "-u"} & set(arguments)
        by_label = name == "search.fs_label" or {"--label", "-l"} & set(arguments)
        key = [*plain[-1:], ""][0]
        self._scope.variables[target] = f"by-uuid/{key}" if by_uuid else f"by-label/{key}" if by_label else "hd0"
        return True

    def _load_env(self, arguments: list[str]) -> bool:
        named = commands.option(arguments, "--file", "-f")
        file = self._path(named or self._scope.variables.get("prefix", "") + "/grubenv")
        self.environment = self.environment or file or ""
        block = self._read(file) if file else None
        only = [each for each in arguments if each != named and not each.startswith("-")]
        values = grub_files.parse_environment(block or "")
        self._scope.variables.update({name: value for name, value in values.items() if name in only or not only})
        return block is not None

    def _source(self, path: str) -> Status:
        file = self._path(path)
        if file is None:
            self._doubt = f"{self.config} reads {path}, which is on a file system that is not this host's."
        text = self._read(file) if file else None
        return text is not None and self._call(self._parse(file or "", text), [])

    def _blscfg(self, arguments: list[str]) -> None:
        self.uses_bls, variables = True, self._scope.variables
        if arguments:
            self._doubt = f"{self.config} gives blscfg arguments, which the boot check does not follow."
        folders = (self._path(each) for each in (variables.get("blsdir") or "/loader/entries", "/boot/loader/entries"))
        if folder := next((each for each in folders if each and disk.at(each).is_dir()), None):
            self._block(self._parse(folder, blscfg.script(folder, variables)))

    def _load(self, name: str, arguments: list[str]) -> bool:
        if name == "boot" and self._loaded:
            raise Started(self._loaded)
        if name == "fwsetup" and "--is-supported" in arguments:
            return bool(int.from_bytes(efi.read("OsIndicationsSupported"), "little") & 1)
        if name in LEAVING:
            raise Started(self._failed or self._no_linux())
        named = [each for each in arguments if not each.startswith("--")]
        if any(UNKNOWN in each for each in (named if name in INITRD else named[:1])):
            raise Unreadable(f"it computes the file for `{name}` from something that only GRUB can read")
        paths = [self._path(each) for each in (named if name in INITRD else named[:1])]
        if name in INITRD and self._loaded:
            self._loaded = replace(self._loaded, initrds=[each for each in paths if each])
        if name in (*INITRD, "boot") or not paths:
            return self._loaded is not None
        image = paths[0]
        uki = images.unified(image) if image else {}
        if image is None or name in OTHER_SYSTEMS or (name == "chainloader" and not uki):
            self._loaded = self._no_linux()
            return True
        options = " ".join(arguments[1:]).replace(UNKNOWN, "...") or uki.get(".cmdline", "")
        boot = NextBoot(images.release(image), None if uki else [], image, options)
        if re.search(r"memtest|ipxe", image) and not boot.kernel:
            boot = self._no_linux()
        if not disk.at(image).exists():
            self._loaded, self._failed = None, self._failed or boot
            return False
        self._loaded = boot
        return True

    def _no_linux(self) -> NextBoot:
        return NextBoot("", not_linux=self.chosen.title if self.chosen else self.config)

    def _path(self, path: str) -> str | None:
        if UNKNOWN in path:
            return None
        return grub_files.host_path(path, self._scope.variables.get("root", "").strip("()"))

    def _read(self, file: str) -> str | None:
        return self._instead[file] if file in self._instead else disk.read(file)

    def _parse(self, file: str, text: str) -> list[Statement]:
        try:
            return grub_script.parse(text)
        except Unreadable as error:
            raise Unreadable(f"in {file}, {error}") from error
