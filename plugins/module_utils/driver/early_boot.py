"""What a boot does before it has the root file system: the kernel's file, and the initramfs."""

from __future__ import annotations

import os
import re
import shlex
import struct
import tempfile
from pathlib import Path

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import Finding, Refusal, finding, quote
from ..host import kernel_module, kernel_options, modprobe
from ..host.boot import NextBoot
from ..host.compression import Unreadable
from ..host.initramfs import Contents, Damaged
from ..host.kernel_module import Module
from ..host.modprobe import Rules

RIVALS = ("nouveau", "nova", "nova_core", "nova_drm")
MODPROBE_FILE = "/etc/modprobe.d/baremetal-gpu.conf"
USUAL_IMAGES = ("/boot/initrd.img-{}", "/boot/initramfs-{}.img")
NVIDIA = {name.replace("-", "_") for name in kernel_module.NAMES}
# Where initramfs-tools and dracut list the modules that they load by name, and the parameters that they read.
MODULE_LIST, FORCING = "conf/modules", ("rd.driver.pre", "rd.driver.post", "rdloaddriver")
DRACUT, DRACUT_BLOCKING = "usr/lib/dracut", ("rd.driver.blacklist", "rdblacklist")


def require_kernel(boot: NextBoot) -> None:
    if boot.not_linux:
        evidence = f"The default entry of {boot.loader} is {quote(boot.not_linux)}, which boots no Linux of this host."
        raise Refusal("next_boot_broken", evidence, remedy="Make one of the host's kernels the default entry.")
    if boot.image and (fault := _kernel_fault(boot.image)):
        remedy = f"Reinstall the package of kernel {boot.kernel}, or make another kernel the default entry."
        raise Refusal("next_boot_broken", f"Kernel {boot.kernel} boots next, and {boot.image} {fault}.", remedy=remedy)


def images(boot: NextBoot) -> list[str]:
    if boot.initrds is None and boot.image.lower().endswith(".efi"):
        return []
    if boot.initrds is not None and not (_tries_without(boot) and _needs_initramfs(boot)):
        return boot.initrds
    return list(filter(os.path.exists, (each.format(boot.kernel) for each in USUAL_IMAGES)))[:1]


def read(boot: NextBoot) -> tuple[Contents, list[Finding]]:
    """Return what the boot's images hold, or refuse if the host would not get to its root file system."""
    contents, warnings = Contents(_is_of_interest), []
    for path in [*filter(None, [boot.image]), *images(boot)]:
        try:
            (contents.add_unified_image if path == boot.image else contents.add_image)(path)
        except FileNotFoundError:
            raise _broken(boot, f"its {path} is missing") from None
        except Damaged as error:
            raise _broken(boot, f"its {path} {error}") from None
        except Unreadable as error:
            warnings.append(finding("next_boot_unknown", f"{path} could not be read whole: {error}."))
    if any(re.fullmatch(r"(squash|erofs)-root\.img|squash/root\.img", name) for name in contents.names):
        warnings.append(finding("next_boot_unknown", f"{_title(boot)} holds a squashed tree, which was not read."))
    if not warnings:
        _require_whole(boot, contents)
    return contents, warnings


def check_driver(boot: NextBoot, contents: Contents, module: Module) -> None:
    """A module that loads from the initramfs is the image's own copy, and follows the image's own settings."""
    remedy = f"Run `{shlex.join(rebuild_command(boot.kernel))}`, then try again."
    remedy = remedy if images(boot) else f"Build {boot.image} anew, then try again."
    for name in _modules(contents, boot.kernel, NVIDIA):
        data = contents.files.get(name, b"")
        copy = module if data == Path(module.path).read_bytes() else _describe(name, data)
        if copy and (copy.version, copy.flavour) != (module.version, module.flavour):
            both = [f"the {each.flavour} module {each.version}" for each in (copy, module)]
            evidence = f"{_title(boot)} has {both[0]}, but {module.path} is {both[1]}."
            raise Refusal("initramfs_stale", evidence, remedy=remedy)
        texts = (contents.text(MODPROBE_FILE[1:]), modprobe.read(MODPROBE_FILE))
        old, new = (" ".join(Rules.parse(text).options("nvidia")) for text in texts)
        if old != new:
            evidence = f"{_title(boot)} loads nvidia with the options {quote(old)}; {MODPROBE_FILE} has {quote(new)}."
            raise Refusal("initramfs_stale", evidence, remedy=remedy)
    for name in map(kernel_module.name_of, _modules(contents, boot.kernel, set(RIVALS))):
        _require_blocked(name, boot, contents, remedy)


def rebuild_command(kernel: str) -> list[str]:
    # Unlike -u, -c also works where the image is missing, or where update-initramfs.conf turns updates off.
    if commands.which("update-initramfs"):
        return ["update-initramfs", "-c", "-k", kernel]
    return ["dracut", "--force", "--kver", kernel]


def _kernel_fault(path: str) -> str:
    if not os.path.isfile(path):
        return "is missing"
    with open(path, "rb") as image:
        head = image.read(0x206)
    least = 1
    if head[0x202:] == b"HdrS":  # An x86 kernel states its size, in the header of the boot protocol.
        sectors, paragraphs = struct.unpack_from("<B2xI", head, 0x1F1)
        least = (sectors + 1) * 512 + (paragraphs - 1) * 16
    return "is cut short" if os.path.getsize(path) < least else ""


def _require_whole(boot: NextBoot, contents: Contents) -> None:
    built_for = {found[1] for name in contents.names if (found := re.search(r"lib/modules/([^/]+)/.*\.ko", name))}
    if built_for and boot.kernel not in built_for and not boot.doubt:
        raise _broken(boot, f"{_title(boot)} has only the modules of kernel {max(built_for)}")
    if "init" in contents.names or kernel_options.values(boot.options, "rdinit"):
        return
    if own := [path for path in images(boot) if boot.kernel in path]:
        raise _broken(boot, f"its {own[0]} has no /init, so it is empty or cut short")
    # A boot loader's menu that was written while the image was missing has no initrd line.
    if boot.initrds is not None and not _tries_without(boot) and (reason := _needs_initramfs(boot)):
        evidence = f"Kernel {boot.kernel} boots next with no initramfs, and needs one {reason}."
        remedy = f"Run `{shlex.join(rebuild_command(boot.kernel))}`, and have the boot loader's menu written anew."
        raise Refusal("next_boot_broken", evidence, remedy=remedy)


def _tries_without(boot: NextBoot) -> bool:
    """Ubuntu's cloud images boot with no initramfs first, and after a panic with the usual one."""
    return not boot.initrds and kernel_options.values(boot.options, "panic")[-1:] == ["-1"]


def _needs_initramfs(boot: NextBoot) -> str:
    if kernel_options.config(boot.kernel).get("INITRAMFS_SOURCE", "n") != "n":
        return ""
    for root in kernel_options.values(boot.options, "root")[-1:]:
        if re.match(r"UUID=|LABEL=|ZFS=|/dev/(mapper|disk)/", root):
            return f"to find root={root}"
    kinds = re.findall(r"^\S+ / (\S+)", read_value("/proc/mounts"), re.MULTILINE)
    loadable = set(map(kernel_module.name_of, kernel_module.files_of(boot.kernel)))
    return f"for its module {kinds[-1]}" if kinds and kinds[-1] in loadable else ""


def _require_blocked(name: str, boot: NextBoot, contents: Contents, remedy: str) -> None:
    rules = Rules.among((f"/{each}" for each in contents.names), lambda path: contents.text(path[1:]), boot.options)
    if rules.is_disabled(name):
        return
    by_dracut = DRACUT in contents.names
    own = sorted(each for each in contents.names if re.fullmatch(r"etc/cmdline\.d/.*\.conf", each))
    scripts = Rules([], " ".join([*map(contents.text, own), boot.options]))
    listed = [line.split()[:1] for line in contents.text(MODULE_LIST).replace("-", "_").splitlines()]
    if [name] in listed or (by_dracut and scripts.is_listed(name, *FORCING)):
        place = "dracut's force_drivers and rd.driver.pre" if by_dracut else "/etc/initramfs-tools/modules"
        evidence = f"{_title(boot)} loads {name} by name, which no blacklist prevents."
        raise Refusal("gpu_claimed", evidence, remedy=f"Take {name} out of {place}. {remedy}")
    if not rules.is_blacklisted(name) and not scripts.is_listed(name, *DRACUT_BLOCKING if by_dracut else ["blacklist"]):
        evidence = f"{_title(boot)} has {name}, and neither a file in it nor the kernel's command line blocks that."
        raise Refusal("gpu_claimed", evidence, remedy=remedy)


def _is_of_interest(name: str) -> bool:
    return name.endswith(".conf") or name == MODULE_LIST or kernel_module.name_of(name) in NVIDIA


def _modules(contents: Contents, kernel: str, wanted: set[str]) -> list[str]:
    ours = (name for name in contents.names if f"lib/modules/{kernel}/" in name)
    return sorted(name for name in ours if kernel_module.name_of(name) in wanted)


def _describe(name: str, data: bytes) -> Module | None:
    """The image's copy of the same module may be stripped, or compressed differently."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, os.path.basename(name))
        copy.write_bytes(data)
        return kernel_module.in_file(str(copy))


def _title(boot: NextBoot) -> str:
    paths = images(boot)
    return next((path for path in paths if boot.kernel in path), " + ".join(paths) or boot.image)


def _broken(boot: NextBoot, fault: str) -> Refusal:
    remedy = f"Run `{shlex.join(rebuild_command(boot.kernel))}`, or correct the boot loader's entry; then try again."
    return Refusal("next_boot_broken", f"Kernel {boot.kernel} boots next, and {fault}.", remedy=remedy)
