"""A folder that holds all that the boot check reads: /boot, the ESP, the mounts and the firmware's variables."""

import struct

from ansible_collections.baremetal.gpu.plugins.module_utils.host import boot
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import disk, efi

ROOT_UUID = "6d1c6c0e-3b7a-4f0e-9a55-0c5f2f6d7a01"
BOOT_UUID = "0b1e7f52-8a44-4c0d-b7d3-5a9c2e6f1102"
ESP_UUID = "1A2B-3C4D"
OLD, NEW, NEWER = "6.8.0-9-generic", "6.8.0-60-generic", "6.11.0-1-generic"


class BootHost:
    def __init__(self, root, monkeypatch):
        self.root = root
        monkeypatch.setattr(disk, "ROOT", root)
        self.mount("/", "vda2", "ext4", ROOT_UUID)

    def at(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, content=""):
        self.at(path).parent.mkdir(parents=True, exist_ok=True)
        self.at(path).write_bytes(content.encode() if isinstance(content, str) else content)

    def append(self, path, text):
        self.write(path, (self.at(path).read_text() if self.at(path).exists() else "") + text)

    def attach(self, device, uuid):
        self.write(f"/dev/{device}")
        self.at("/dev/disk/by-uuid").mkdir(parents=True, exist_ok=True)
        self.at(f"/dev/disk/by-uuid/{uuid}").unlink(missing_ok=True)
        self.at(f"/dev/disk/by-uuid/{uuid}").symlink_to(f"../../{device}")

    def mount(self, point, device, kind, uuid="", inner="/", mode="rw"):
        """Return the device's number."""
        if uuid:
            self.attach(device, uuid)
        self.at(point).mkdir(parents=True, exist_ok=True)
        number = f"254:{sum(device.encode())}"
        line = f"30 1 {number} {inner} {point} {mode},relatime shared:1 - {kind} /dev/{device} {mode}\n"
        self.append("/proc/self/mountinfo", line)
        return number

    def with_efi(self, esp="/boot/efi"):
        self.mount(esp, "vda1", "vfat", ESP_UUID)
        self.mount(efi.FOLDER, "efivarfs", "efivarfs")
        self.at(f"{esp}/EFI").mkdir(exist_ok=True)
        self.variable("OsIndicationsSupported", struct.pack("<Q", 1), efi.GLOBAL)
        return self

    def with_systemd_boot(self):
        self.with_efi().write("/boot/efi/EFI/systemd/systemd-bootx64.efi")
        self.variable("LoaderInfo", "systemd-boot 257.13")
        self.variable("LoaderEntries", "auto-reboot-to-firmware-setup")
        return self

    def loader_entry(self, kernel, name="", sort_key="debian", more="", partition="/boot/efi"):
        """Install a kernel as kernel-install's 90-loaderentry.install does."""
        self.write(f"{partition}/debian/{kernel}/linux")
        self.write(
            f"{partition}/loader/entries/{name or f'debian-{kernel}'}.conf",
            f"# Boot Loader Specification type#1 entry\ntitle      Debian\nversion    {kernel}\n"
            + f"sort-key   {sort_key}\n" * bool(sort_key)
            + f"options    root=/dev/vda2 quiet\nlinux      /debian/{kernel}/linux\n"
            f"initrd     /debian/{kernel}/initrd\n{more}\n",
        )

    def variable(self, name, value, vendor=efi.LOADER):
        data = f"{value}\0".encode("utf-16-le") if isinstance(value, str) else value
        self.write(f"{efi.FOLDER}/{name}-{vendor}", b"\7\0\0\0" + data)

    def firmware(self, options, current, order, once=None):
        """Each option is a title, a file on the ESP or "" for the network, and its arguments."""
        for number, (title, file, arguments) in enumerate(options):
            path = (file.replace("/", "\\") + "\0").encode("utf-16-le")
            node = struct.pack("<BBH", 4, 4, 4 + len(path)) + path if file else struct.pack("<BBH33x", 3, 11, 37)
            nodes = struct.pack("<BBH38x", 4, 1, 42) * bool(file) + node + b"\x7f\xff\4\0"
            data = struct.pack("<IH", 1, len(nodes)) + f"{title}\0".encode("utf-16-le") + nodes
            self.variable(f"Boot{number:04X}", data + arguments.encode("utf-16-le"), efi.GLOBAL)
        numbers = {"BootCurrent": [current], "BootOrder": order, "BootNext": [] if once is None else [once]}
        for name, listed in numbers.items():
            self.variable(name, struct.pack(f"<{len(listed)}H", *listed), efi.GLOBAL)

    def grubenv(self, path="/boot/grub/grubenv", **values):
        lines = "".join(f"{name}={value}\n" for name, value in values.items())
        self.write(path, f"# GRUB Environment Block\n{lines}".ljust(1024, "#"))

    def next_boot(self):
        return boot.next_boot("0.0-running")

    def state(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


def bz_image(release):
    """The setup header of an x86 kernel, as in Linux's Documentation/arch/x86/boot.rst."""
    return bytes(0x202) + struct.pack("<4s8xH", b"HdrS", 0x10) + f"{release} (builder@host) #1 SMP\0".encode()


def pe_file(**sections):
    table, data, start = b"", b"", 64 + 24 + 40 * len(sections)
    for name, content in sections.items():
        table += struct.pack("<8sI8xI16x", f".{name}".encode(), len(content), start + len(data))
        data += content
    return struct.pack("<2s58xI4s2xH12xH2x", b"MZ", 64, b"PE\0\0", len(sections), 0) + table + data
