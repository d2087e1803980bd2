"""A trial boot with GRUB. All of it is one block in custom.cfg, which grub-mkconfig neither writes nor outranks."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, replace

from ...basics import commands, files
from ...basics.findings import Refusal
from . import disk, grub, grub_files, grub_script
from .entry import NextBoot
from .grub_menu import Item
from .grub_run import LINUX, Run
from .trial import TRIAL_OPTIONS, impossible, keep_command_line

HELD, TRIAL, FLAG = "baremetal-gpu-held", "baremetal-gpu-trial", "baremetal_gpu_trial"
FLAG_FILE = "baremetal-gpu.env"
WRITABLE = ("ext2", "ext3", "ext4", "xfs", "vfat")
SETTINGS = "/etc/default/grub"
# Read back from GRUB's custom.cfg, like the BEGIN and END marks below. None of them may change.
REMEMBERED = "# saved_entry was: "


@dataclass(frozen=True)
class Custom:
    """custom.cfg, in its parts."""

    own: str = ""
    hold: str = ""
    trial: str = ""

    @classmethod
    def parse(cls, text: str) -> Custom:
        parts = []
        for name in (HELD, TRIAL):
            found = re.search(rf"\n# BEGIN {name}\n(.*?)# END {name}\n", text, re.DOTALL)
            parts.append(found[1] if found else "")
            text = text.replace(found[0], "") if found else text
        return cls(text, *parts)

    @property
    def text(self) -> str:
        blocks = ((HELD, self.hold), (TRIAL, self.trial))
        return self.own + "".join(f"\n# BEGIN {name}\n{block}# END {name}\n" for name, block in blocks if block)

    @property
    def saved_entry(self) -> str | None:
        """The user's, from before the hold: on EL a kernel's package overwrites it."""
        found = re.search(f"^{REMEMBERED}(.*)", self.hold, re.MULTILINE)
        return found[1] if found else None


class GrubTrial:
    def __init__(self, config: str) -> None:
        self._start = config
        run = Run(config, {}, {})
        self._entries = [each for each in run.entries() if each[1].id not in (HELD, TRIAL)]
        self._config, self._environment, self._uses_bls = run.config, run.environment, run.uses_bls
        self._path = f"{os.path.dirname(self._config)}/custom.cfg"

    def check(self, kernel: str) -> None:
        if disk.at(f"{self._config}.sig").exists():
            raise impossible(f"{self._config} is signed, so GRUB would reject a changed custom.cfg.")
        self._armed(self._held(kernel, None), kernel)

    def hold(self, kernel: str) -> None:
        custom = _read(self._path)
        if custom.hold and self._is_default(replace(custom, trial=""), kernel):
            self._verify(self._files(replace(custom, trial="")), HELD, kernel)
            return
        saved = custom.saved_entry if custom.hold else _variables(self._environment).get("saved_entry", "")
        _write(self._path, self._held(kernel, saved))

    def arm(self, kernel: str) -> None:
        if not (custom := _read(self._path)).hold:
            raise impossible(f"No kernel is held as GRUB's default, so a failure of {kernel} could not be undone.")
        custom, flag_file = self._armed(custom, kernel)
        if self._uses_bls:
            keep_command_line()
        _write(self._path, custom)
        files.replace(disk.at(flag_file), grub_files.environment_block({FLAG: "1"}))

    def accept(self, kernel: str) -> None:
        bare = Custom(_read(self._path).own)
        if not self._is_default(bare, kernel):
            _write(self._path, self._held(kernel, None))  # Until the user's own setting names it.
            self._pin(bare, kernel)
        _write(self._path, bare)
        _remove_flags()

    def _pin(self, bare: Custom, kernel: str) -> None:
        name = self._entry(kernel)[0]
        if self._is_default(bare, kernel, saved_entry=name):
            _set_saved_entry(self._environment, name)
        elif self._is_default(bare, kernel, next_entry=name):  # It takes effect just where GRUB_DEFAULT would.
            self._set_grub_default(name)
        if not self._is_default(bare, kernel):
            raise Refusal(
                "boot_default_stuck",
                f"Kernel {kernel} has passed, but neither GRUB_DEFAULT nor saved_entry decides what GRUB boots. "
                f"For now a block in {self._path} makes it the default.",
            )

    def _set_grub_default(self, name: str) -> None:
        # grub-mkconfig reads these in this order, so the last one to set it counts.
        setting = re.compile(r"^[ \t]*(?:export[ \t]+)?GRUB_DEFAULT=.*", re.MULTILINE)
        path = [SETTINGS, *(each for each in disk.find(f"{SETTINGS}.d/*.cfg") if setting.search(disk.value(each)))][-1]
        line = f"GRUB_DEFAULT={shlex.quote(name)}"
        text, count = setting.subn(lambda _found: line, disk.read(path) or "")
        files.replace(disk.at(path), text if count else f"{text.rstrip()}\n{line}\n".lstrip())
        program = "grub2-mkconfig" if commands.which("grub2-mkconfig") else "grub-mkconfig"
        commands.must([program, "-o", self._config], timeout=900)

    def _held(self, kernel: str, saved: str | None) -> Custom:
        item = self._entry(kernel)[1]
        note = "" if saved is None or "\n" in saved else f"{REMEMBERED}{saved}\n"
        choice = (
            f'if [ -z "$boot_once" ]; then set default={HELD}; fi\n'  # grub-reboot still works.
            'if [ -z "$fallback" ]; then set fallback=0; fi\n'  # Someone may remove the kernel.
        )
        entry = _copy(f"Linux {kernel}, held by baremetal.gpu", HELD, item.statement.body)
        custom = Custom(_read(self._path).own, note + entry + choice)
        self._verify(self._files(custom), HELD, kernel)
        return custom

    def _armed(self, custom: Custom, kernel: str) -> tuple[Custom, str]:
        body = self._entry(kernel)[1].statement.body
        loads = [each.end for each in grub_script.walk(grub_script.parse(body)) if each.words[0] in LINUX]
        for end in sorted(loads, reverse=True):
            body = f"{body[:end]} {TRIAL_OPTIONS}{body[end:]}"
        flag_file, find, place = self._flag_place()
        # The flag is cleared before the kernel runs. Where GRUB cannot do that, there is no trial, and so no boot loop.
        choice = (
            f"{find}if [ -s {place} ]; then load_env -f {place} {FLAG}; fi\n"
            f'if [ "${FLAG}" = 1 ]; then\n'
            f"  set {FLAG}=0\n"
            f"  if save_env -f {place} {FLAG}; then set default={TRIAL}; fi\n"
            "fi\n"
        )
        # If the kernel does not even load, `boot` fails, and the host starts again.
        entry = _copy(f"Linux {kernel}, on trial", TRIAL, f"{body.rstrip()}\n  boot\n  reboot\n")
        custom = replace(custom, trial=entry + choice)
        instead = {**self._files(custom), flag_file: grub_files.environment_block({FLAG: "1"})}
        if not self._verify(instead, TRIAL, kernel).options.endswith(TRIAL_OPTIONS):
            raise impossible(f"GRUB's entry for kernel {kernel} has no `linux` line that could take panic=.")
        return custom, flag_file

    def _flag_place(self) -> tuple[str, str, str]:
        """Return a file that GRUB can write: the host's path, the commands that find its disk, and GRUB's path."""
        folder = os.path.dirname(self._config)
        if not (reason := _unwritable(folder)):
            return f"{folder}/{FLAG_FILE}", "", f'"$config_directory/{FLAG_FILE}"'
        esp = disk.esp()
        mount = disk.mount_of(esp) if esp and disk.at("/sys/firmware/efi").is_dir() else None
        if not mount or mount.point != esp or _unwritable(esp) or not (uuid := disk.uuid_of(mount)):
            raise impossible(f"GRUB cannot note that it has tried an entry: {reason}, and there is no plain ESP.")
        find = f"insmod part_gpt\ninsmod fat\nsearch --no-floppy --fs-uuid --set=baremetal_gpu_esp {uuid}\n"
        return f"{esp}/{FLAG_FILE}", find, f'"($baremetal_gpu_esp)/{FLAG_FILE}"'

    def _entry(self, kernel: str) -> tuple[str, Item, NextBoot]:
        """Prefer the user's own choice, and then an entry that goes on naming this kernel when others come."""
        usual = grub.predict(self._start, self._files(Custom(_read(self._path).own)))
        found = [each for each in self._entries if each[2].kernel == kernel and not each[2].is_recovery]
        if not found:
            raise impossible(f"GRUB's menu in {self._config} has no entry that starts kernel {kernel}.")
        return min(found, key=lambda each: (each[2].options != usual.options, "gnulinux-simple" in each[0]))

    def _verify(self, instead: dict[str, str], name: str, kernel: str) -> NextBoot:
        """Refuse unless, with these files, GRUB would choose this entry of ours and start the kernel."""
        boot, run = grub.predict(self._start, instead), Run(self._start, instead, {})
        if boot.doubt:
            raise impossible(boot.doubt)
        run.boot()
        if not run.chosen or run.chosen.id != name:
            raise impossible(f"{self._config} does not let {self._path} set the default; see /etc/grub.d/41_custom.")
        if not boot.starts(kernel):
            raise impossible(f"GRUB's entry for kernel {kernel} does not work outside its own menu.")
        return boot

    def _is_default(self, custom: Custom, kernel: str, **variables: str) -> bool:
        boot = grub.predict(self._start, self._files(custom, **variables))
        return boot.starts(kernel) and not boot.is_recovery

    def _files(self, custom: Custom, **variables: str) -> dict[str, str]:
        """Return the files as they would be with these changes, once a pending grub-reboot is over."""
        block = grub_files.environment_block({**_variables(self._environment), "next_entry": "", **variables})
        return {self._path: custom.text, self._environment: block}


def disarm() -> None:
    _remove_flags()
    for path in _custom_files():
        _write(path, replace(_read(path), trial=""))


def release() -> None:
    disarm()
    for path in _custom_files():
        if (saved := (custom := _read(path)).saved_entry) is not None:
            _set_saved_entry(f"{os.path.dirname(path)}/grubenv", saved)
        _write(path, Custom(custom.own))


def _copy(title: str, name: str, body: str) -> str:
    # boot_once keeps GRUB_SAVEDEFAULT from saving our entry. With initrdfail, Ubuntu always loads the initramfs.
    heading = f"menuentry {grub_script.quoted(title)} --id {name} --unrestricted"
    return f"{heading} {{\n  set boot_once=true\n  set initrdfail=1\n{body.strip(chr(10)).rstrip()}\n}}\n"


def _unwritable(folder: str) -> str:
    mount = disk.mount_of(folder)
    if not mount:
        return f"the file system of {folder} is unknown"
    layer = disk.layer_under(mount) or ("" if mount.type in WRITABLE else mount.type)
    return f"it cannot write to {folder}, which is on {layer}" if layer else ""


def _custom_files() -> list[str]:
    places = ["/boot/grub*", *(f"{place}/EFI/*" for place in disk.ESP_PLACES)]
    return [path for place in places for path in disk.find(f"{place}/custom.cfg")]


def _remove_flags() -> None:
    for folder in ("/boot/grub*", *disk.ESP_PLACES, *(f"{place}/EFI/*" for place in disk.ESP_PLACES)):
        for path in disk.find(f"{folder}/{FLAG_FILE}"):
            files.replace(disk.at(path), None)


def _read(path: str) -> Custom:
    return Custom.parse(disk.read(path) or "")


def _write(path: str, custom: Custom) -> None:
    if custom != _read(path):
        is_private = files.is_private(disk.at(f"{os.path.dirname(path)}/grub.cfg"))
        files.replace(disk.at(path), custom.text or None, 0o600 if is_private else 0o644)


def _variables(path: str) -> dict[str, str]:
    return grub_files.parse_environment(disk.read(path) or "") if path else {}


def _set_saved_entry(path: str, name: str) -> None:
    if (variables := _variables(path)).get("saved_entry", "") != name:
        files.replace(disk.at(path), grub_files.environment_block({**variables, "saved_entry": name}))
