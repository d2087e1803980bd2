"""Each distribution's kernel packages, for the running kernel and a newer one.

The relations are those of Debian 13's index, of Ubuntu 24.04's package pages, and of EL 9's kernel.spec. A lab host
starts with none of them, as if it booted from the network; `RUNNING` gives it its kernel as an installer would.
A container cannot boot the newer kernel.
"""

from __future__ import annotations

from .. import module_build
from .parts import KERNEL, Package

_major, _rest = KERNEL.split(".", 1)
NEWER_KERNEL = f"{int(_major) + 1}.{_rest}"
DEB_VERSIONS = {KERNEL: "6.8.0-60.63", NEWER_KERNEL: "6.8.0-64.67"}
# On EL this is the kernel's release. The machine's own release is seldom a valid rpm version.
RPM_VERSIONS = {KERNEL: "5.14.0-570.el9", NEWER_KERNEL: "5.14.0-611.el9"}
_APT = "apt-get update; apt-get --yes --no-install-recommends install"
RUNNING = {
    "ubuntu": f"{_APT} linux-image-generic={DEB_VERSIONS[KERNEL]}",
    "debian": f"{_APT} linux-image-amd64={DEB_VERSIONS[KERNEL]}",
    "rocky": f"dnf --assumeyes install kernel-{RPM_VERSIONS[KERNEL]}",
}


def ubuntu() -> list[Package]:
    """An image alone is no whole kernel: only the metapackage brings linux-modules-extra."""
    packages = []
    for kernel, version in DEB_VERSIONS.items():
        image, modules, extra = (f"linux-{part}-{kernel}" for part in ("image", "modules", "modules-extra"))
        both = f"linux-image-generic (= {version}), linux-headers-generic (= {version})"
        packages += [
            Package(
                image, version, {"Depends": modules}, _image(kernel, "LOCK_DOWN_IN_SECURE_BOOT"), _image_scripts(kernel)
            ),
            Package(modules, version, files=_modules(kernel)),
            Package(extra, version, {"Depends": modules}, _module(kernel, "lab_extra")),
            _deb_headers(kernel, {}),
            Package("linux-image-generic", version, {"Depends": f"{image}, {extra}"}),
            Package("linux-headers-generic", version, {"Depends": f"linux-headers-{kernel}"}),
            Package("linux-generic", version, {"Depends": both}),
        ]
    return packages


def debian() -> list[Package]:
    """Headers depend on their image."""
    packages = []
    for kernel, version in DEB_VERSIONS.items():
        needs_image = {"Depends": f"linux-image-{kernel} (= {version})"}
        packages += [
            Package(f"linux-image-{kernel}", version, {}, _image(kernel) | _modules(kernel), _image_scripts(kernel)),
            _deb_headers(kernel, needs_image),
            Package("linux-image-amd64", version, needs_image),
            Package("linux-headers-amd64", version, {"Depends": f"linux-headers-{kernel} (= {version})"}),
        ]
    return packages


def enterprise_linux() -> list[Package]:
    """Versions are installed side by side. kernel-devel-matched needs kernel-core, and not kernel-modules."""
    packages = []
    for kernel, version in RPM_VERSIONS.items():
        core, modules, devel = (f"kernel-{part} = {version}" for part in ("core", "modules", "devel"))
        # kernel-install runs DKMS's hook and then dracut, for which the lab has update-initramfs.
        scripts = {
            "%posttrans": f"depmod {kernel}; {_hooks('postinst', kernel)}; update-initramfs -c -k {kernel} || :",
            "%preun": f"{_hooks('prerm', kernel)}; rm -f /boot/initrd.img-{kernel}",
        }
        # The link is the kernel's alone on EL, but a lab host need not have a kernel package.
        link = {f"/usr/lib/modules/{kernel}/build": f"->/usr/src/kernels/{kernel}"}
        packages += [
            Package("kernel", version, {"Depends": f"{core}, {modules}", "Provides": "installonlypkg(kernel)"}),
            Package(
                "kernel-core",
                version,
                {"Provides": f"installonlypkg(kernel), kernel-uname-r = {kernel}"},
                _image(kernel) | _modules(kernel) | link,
                scripts,
            ),
            Package(
                "kernel-modules",
                version,
                {"Depends": core, "Provides": "installonlypkg(kernel-module)"},
                _module(kernel, "lab_extra"),
            ),
            Package(
                "kernel-devel",
                version,
                {"Provides": f"installonlypkg(kernel), kernel-devel-uname-r = {kernel}"},
                _headers(f"/usr/src/kernels/{kernel}", kernel) | link,
            ),
            Package("kernel-devel-matched", version, {"Depends": f"{devel}, {core}"}),
        ]
    return packages


def _deb_headers(kernel: str, fields: dict[str, str]) -> Package:
    tree = f"/usr/src/linux-headers-{kernel}"
    files = _headers(tree, kernel) | {f"/usr/lib/modules/{kernel}/build": f"->{tree}"}
    postinst = f'[ "$1" != configure ] || {_hooks("header_postinst", kernel)}'
    return Package(f"linux-headers-{kernel}", DEB_VERSIONS[kernel], fields, files, {"postinst": postinst})


def _headers(tree: str, kernel: str) -> dict[str, str | bytes]:
    return {f"{tree}/Makefile": "", f"{tree}/include/config/kernel.release": kernel}


def _image(kernel: str, lockdown: str = "LOCK_DOWN_IN_EFI_SECURE_BOOT") -> dict[str, str | bytes]:
    config = "".join(f"CONFIG_{name}=y\n" for name in ("MODULES", "MODULE_SIG", lockdown))
    return {f"/boot/vmlinuz-{kernel}": kernel, f"/boot/System.map-{kernel}": "", f"/boot/config-{kernel}": config}


def _modules(kernel: str) -> dict[str, str | bytes]:
    lists = (f"/usr/lib/modules/{kernel}/modules.{name}" for name in ("order", "builtin", "builtin.modinfo"))
    return {**dict.fromkeys(lists, ""), **_module(kernel, "lab_core")}


def _module(kernel: str, name: str) -> dict[str, str | bytes]:
    return {f"/usr/lib/modules/{kernel}/kernel/{name}.ko": module_build.module({"name": name})}


def _image_scripts(kernel: str) -> dict[str, str]:
    """A failed DKMS build fails the package. The initramfs is initramfs-tools' hook, which the lab lacks."""
    return {
        "postinst": f'[ "$1" = configure ] || exit 0\ndepmod {kernel}\n{_hooks("postinst", kernel)}\n'
        f"update-initramfs -c -k {kernel}",
        "prerm": f'[ "$1" != remove ] || {_hooks("prerm", kernel)}',
        "postrm": f'[ "$1" != remove ] || rm -f /boot/initrd.img-{kernel}',
    }


def _hooks(moment: str, kernel: str) -> str:
    folder = f"/etc/kernel/{moment}.d"
    return f"[ ! -d {folder} ] || run-parts --exit-on-error --arg={kernel} --arg=/boot/vmlinuz-{kernel} {folder}"
