"""Which devices a process has open, known by their numbers and without a word to any file server."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import stat
import struct
from collections.abc import Iterator
from functools import cached_property

from .pci import NVIDIA
from .processes import DELETED, Process, entries, link, read

GPU = "a GPU, through NVIDIA's driver"
KVM = "KVM's control device"
VIRTUAL_MACHINE = "a virtual machine"
VFIO_GPU = "a GPU through VFIO, or a device that may be one"
VFIO_OTHER = "a device through VFIO that is no GPU"
VFIO_UNNAMED = "a VFIO device that only its group can name"

NVIDIA_MAJOR = 195  # Each GPU, nvidiactl and nvidia-modeset. The kernel picks the other majors at each load.
KVM_NUMBER = (10, 232)
ANONYMOUS = {"anon_inode:kvm-vm": VIRTUAL_MACHINE, "anon_inode:[vfio-device]": VFIO_UNNAMED}
GPU_PATH = re.compile(r"/dev/nvidia(\d+|ctl|-modeset|-uvm|-uvm-tools)$")
VFIO_PATH = re.compile(r"/vfio/(?:devices/)?((?:noiommu-|vfio)?\d+)$")
GPU_CLASSES = ("0x03", "0x12")  # Display controllers and accelerators.
# Asking any other file system about a file can take as long as its server is down.
LOCAL = {"devtmpfs", "tmpfs", "ramfs", "rootfs", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay"}
MOUNT = re.compile(r"^(\d+) .*? - (\S+)", re.MULTILINE)
MOUNT_OF_FILE = re.compile(r"^mnt_id:\s*(\d+)", re.MULTILINE)

LIBC = ctypes.CDLL(None)
AT_FDCWD, AT_STATX_DONT_SYNC, STATX_TYPE = -100, 0x4000, 1
STATX = struct.Struct("=28xH98xII120x")  # stx_mode, stx_rdev_major and stx_rdev_minor.
SYS_KCMP, KCMP_FILES = {"x86_64": 312, "aarch64": 272, "ppc64le": 354}.get(os.uname().machine), 2


class Devices:
    """Serves one pass over the processes, and remembers what they have in common."""

    def __init__(self, proc: str, root: str) -> None:
        self._proc, self._root = proc, root
        self._kinds: dict[tuple[str, str], str] = {}
        self._file_systems = dict(MOUNT.findall(read(f"{proc}/self/mountinfo")))
        self._views_read: set[tuple[str, str]] = set()

    def held_by(self, process: Process) -> set[str]:
        kinds = set()
        for folder, descriptors in self._descriptor_tables(process):
            namespace = link(f"{folder}/ns/mnt") or folder
            for descriptor in descriptors:
                path = link(f"{folder}/fd/{descriptor}")
                kind = self._kinds.get((namespace, path)) if path.startswith("/") else ANONYMOUS.get(path, "")
                if kind is None:
                    kind = self._kind(folder, descriptor, path.removesuffix(DELETED))
                    # A descriptor that was reused meanwhile must not speak for everyone who has this path open.
                    if not path.endswith(DELETED) and link(f"{folder}/fd/{descriptor}") == path:
                        self._kinds[namespace, path] = kind
                kinds.add(kind)
        return kinds - {""}

    def _descriptor_tables(self, process: Process) -> Iterator[tuple[str, list[str]]]:
        """Threads nearly always share one table, but one can have its own, or outlive the first."""
        last, seen = process.pid, [entries(f"{process.folder}/fd")]
        if seen[0]:
            yield process.folder, seen[0]
        for thread in process.threads:
            order = self._compare_tables(last, int(thread))
            if order == 0:
                continue
            last, folder = int(thread), f"{process.folder}/task/{thread}"
            descriptors = entries(f"{folder}/fd")
            if order > 0 or descriptors not in seen:
                seen.append(descriptors)
                yield folder, descriptors

    def _compare_tables(self, one: int, other: int) -> int:
        """Return 0 if two threads share their descriptors, more if they do not, and less if the kernel will not say."""
        if not SYS_KCMP or self._proc != "/proc":  # The ids in another /proc are not this process's to use.
            return -1
        return int(LIBC.syscall(SYS_KCMP, one, other, KCMP_FILES, 0, 0))

    def _kind(self, folder: str, descriptor: str, path: str) -> str:
        number = _device_number(f"{folder}/fd/{descriptor}") if self._is_local(folder, descriptor) else None
        if number and self._drivers.get(number[0]) in ("vfio", "vfio-dev"):
            return self._passed_through(os.path.basename(link(f"{self._root}/sys/dev/char/{number[0]}:{number[1]}")))
        if named := VFIO_PATH.search(path):
            return self._passed_through(named[1]) if number or "/dev/vfio/" in path else ""
        if number is None:
            return GPU if GPU_PATH.search(path) else ""
        if number and number[0] in (NVIDIA_MAJOR, self._uvm_major):
            return GPU
        return KVM if number == KVM_NUMBER else ""

    def _is_local(self, folder: str, descriptor: str) -> bool:
        mount = MOUNT_OF_FILE.search(read(f"{folder}/fdinfo/{descriptor}"))
        if not mount:
            return True  # It was closed just now.
        if mount[1] not in self._file_systems:
            view = (link(f"{folder}/ns/mnt"), link(f"{folder}/root"))
            if view not in self._views_read:
                self._views_read.add(view)
                self._file_systems.update(MOUNT.findall(read(f"{folder}/mountinfo")))
        # A mount that nobody lists was detached, which is what people do to a dead one.
        return self._file_systems.get(mount[1]) in LOCAL

    def _passed_through(self, node: str) -> str:
        """Judge a VFIO node: a group, such as 42, or one device, such as vfio0."""
        if node.startswith("vfio"):
            devices = [f"{self._root}/sys/class/vfio-dev/{node}/device"]
        else:
            group = f"{self._root}/sys/kernel/iommu_groups/{node.removeprefix('noiommu-')}"
            devices = glob.glob(f"{glob.escape(group)}/devices/*")
        # A mediated device, such as a vGPU, has no class.
        classes = [read(f"{each}/class") for each in devices]
        is_known = classes and all(each and not each.startswith(GPU_CLASSES) for each in classes)
        return VFIO_OTHER if is_known and all(read(f"{each}/vendor") != NVIDIA for each in devices) else VFIO_GPU

    @cached_property
    def _drivers(self) -> dict[int, str]:
        characters = read(f"{self._proc}/devices").partition("Block devices")[0]
        return {int(major): name for major, name in re.findall(r"^ *(\d+) (\S+)$", characters, re.MULTILINE)}

    @cached_property
    def _uvm_major(self) -> int | None:
        listed = next((major for major, name in self._drivers.items() if name == "nvidia-uvm"), None)
        node = _device_number(f"{self._root}/dev/nvidia-uvm")
        # A node left from an earlier load may have a number that is now another driver's.
        return listed or (node[0] if node and node[0] not in self._drivers else None)


def _device_number(path: str) -> tuple[int, ...] | None:
    """Return a character device's major and minor, () for any other file, and None if there is no answer."""
    answer = ctypes.create_string_buffer(STATX.size)
    # os.stat would have an overlay ask its lower layers, which may be FUSE or NFS.
    if LIBC.statx(AT_FDCWD, os.fsencode(path), AT_STATX_DONT_SYNC, STATX_TYPE, answer):
        return None
    mode, major, minor = STATX.unpack(answer.raw)
    return (major, minor) if stat.S_ISCHR(mode) else ()
