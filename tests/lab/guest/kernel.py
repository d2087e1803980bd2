"""The kernel's side of the GPUs: PCI devices, the loaded module, device nodes and the log."""

from __future__ import annotations

import os
import re
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from . import cures, firmware, module_build, smi_settings
from .machine import Gpu, Machine

STATE = Path("/run/lab/kernel")
VIEWS = {"pci": "/sys/bus/pci/devices", "module": "/sys/module", "driver": "/proc/driver"}
RDMA_ADAPTERS = "/sys/class/infiniband"
LOG = STATE / "log"
INITRD = Path(f"/boot/initrd.img-{os.uname().release}")
NVIDIA_MAJOR = 195
UVM_MAJOR = 510
OTHER_MODULES = ("mlx5_ib", "ib_umad", "nvidia_peermem")


def provide_module_tree() -> None:
    """DKMS deletes the index of a kernel that is left with no module at all, and then never makes one again."""
    tree = Path("/usr/lib/modules", os.uname().release)
    if not (tree / "kernel/lab.ko").exists():
        (tree / "kernel").mkdir(parents=True, exist_ok=True)
        for name in ("lab", "nouveau"):
            (tree / f"kernel/{name}.ko").write_bytes(module_build.module({"name": name}))
        for name in ("order", "builtin", "builtin.modinfo"):
            (tree / f"modules.{name}").touch()
        subprocess.run(["/usr/sbin/depmod"], check=True)
        subprocess.run([Path(__file__).with_name("bin") / "update-initramfs", "-c"], check=True)


def power_on(machine: Machine) -> None:
    uncured = cures.at_boot(machine)
    for name, view in VIEWS.items():
        (STATE / name).mkdir(parents=True)
        subprocess.run(["mount", "--bind", STATE / name, view], check=True)
    if os.path.isdir(RDMA_ADAPTERS):  # They are the real machine's.
        subprocess.run(["mount", "-t", "tmpfs", "none", RDMA_ADAPTERS], check=True)
    log(f"Linux version {os.uname().release}")
    _add_pci_device("0000:02:00.0", 0x1A03, 0x2000, 0x030000)  # The BMC's VGA, which is no GPU of ours.
    for gpu in machine.gpus:
        if not machine.has("gpu_off_pci", gpu):
            _add_pci_device(gpu.address, 0x10DE, gpu.device_id, 0x030200)
    if machine.switches == "nvswitch":
        _add_pci_device("0000:05:00.0", 0x10DE, 0x22A3, 0x068000)
    elif machine.switches == "connectx":
        _add_pci_device("0000:05:00.0", 0x15B3, 0x1021, 0x020700)
        (STATE / "pci/0000:05:00.0/vpd").write_text("ConnectX-7 SW_MNG")
    # Early boot sees the initramfs's copy of modprobe.d, not the root file system's.
    early = _early_configuration()
    blocked = any(re.search(r"^blacklist nouveau$", path.read_text(), re.MULTILINE) for path in early)
    if machine.nouveau and (not blocked or machine.has("nouveau_forced")):
        _bind("nouveau")
    load(early)
    for line in uncured:
        log(line)
    for name in OTHER_MODULES:  # What systemd-modules-load would do.
        if any(name in path.read_text().split() for path in Path("/etc/modules-load.d").glob("*.conf")):
            (STATE / "module" / name).mkdir()


def load(configuration: Iterable[Path]) -> str | None:
    """Load the module that is on disk, with the options in these files; return the kernel's error if it refuses."""
    machine = Machine.load()
    version, licence = _modinfo("version"), _modinfo("license")
    if not version:
        return "Unknown symbol in module, or unknown parameter (see dmesg)"
    not_enrolled = machine.has("secure_boot") and not machine.has("key_enrolled")
    if machine.has_with("module_rejected", version) or (
        not_enrolled and _modinfo("signer") != firmware.DISTRIBUTION_NAME
    ):
        log("Loading of module with unavailable key is rejected")
        return "Key was rejected by service"
    if (STATE / "module/nouveau").exists():
        log(f"NVRM: The NVIDIA probe routine was not called for {len(machine.gpus)} device(s).")
        return "No such device"
    is_open = "MIT" in licence
    if not machine.gpus or any(g.device_id < 0x1E00 and (is_open or int(version[:3]) > 580) for g in machine.gpus):
        log("NVRM: No NVIDIA GPU found.")
        return "No such device"
    _bind("nvidia")
    (STATE / "module/nvidia/version").write_text(f"{version}\n")
    kind = "Open Kernel Module for x86_64" if is_open else "x86_64 Kernel Module"
    (STATE / "driver/nvidia").mkdir(exist_ok=True)
    (STATE / "driver/nvidia/version").write_text(f"NVRM version: NVIDIA UNIX {kind}  {version}  Release Build\n")
    rules = "\n".join(path.read_text() for path in configuration)
    options = " ".join(re.findall(r"^options nvidia (.*)", rules, re.MULTILINE))
    (STATE / "driver/nvidia/params").write_text(options)
    for minor, gpu in enumerate(machine.gpus):
        if not machine.has("gpu_off_pci", gpu):
            _describe(gpu, minor, gpu.uuid in _exclusion_list(options))
            smi_settings.start(gpu)
    nodes = {f"nvidia{minor}": (NVIDIA_MAJOR, minor) for minor in offered_gpus(machine)}
    for name, numbers in {**nodes, "nvidiactl": (NVIDIA_MAJOR, 255), "nvidia-uvm": (UVM_MAJOR, 0)}.items():
        Path("/dev", name).unlink(missing_ok=True)
        os.mknod(f"/dev/{name}", stat.S_IFCHR | 0o666, os.makedev(*numbers))
    log(f"NVRM: loading NVIDIA UNIX {kind}  {version}")
    return None


def unload() -> None:
    shutil.rmtree(STATE / "module/nvidia")
    shutil.rmtree(STATE / "driver/nvidia")
    for leftover in (*STATE.glob("pci/*/driver"), *Path("/dev").glob("nvidia*")):
        leftover.unlink()


def loaded_version() -> str | None:
    path = STATE / "module/nvidia/version"
    return path.read_text().strip() if path.exists() else None


def offered_gpus(machine: Machine) -> dict[int, Gpu]:
    """Return the GPUs that the loaded module has not excluded, by minor number. An excluded GPU keeps its number."""
    return {minor: gpu for minor, gpu in enumerate(machine.gpus) if not _is_excluded(gpu)}


def log(message: str) -> None:
    with LOG.open("a") as lines:
        lines.write(f"[{time.monotonic():12.6f}] {message}\n")


def _early_configuration() -> list[Path]:
    tree = STATE / "initramfs"
    tree.mkdir()
    subprocess.run(f"gzip -dc {INITRD} | busybox cpio -id", shell=True, cwd=tree, capture_output=True, check=False)
    return sorted([*tree.glob("etc/modprobe.d/*.conf"), *tree.glob("usr/lib/modprobe.d/*.conf")])


def _exclusion_list(options: str) -> list[str]:
    """The last value wins, spaces in it are dropped, and only a whole UUID matches."""
    values = re.findall(r'(?<!\S)NVreg_ExcludedGpus=("[^"]*"|\S*)', options)
    return re.sub(r'[" ]', "", values[-1]).split(",") if values else []


def _information(gpu: Gpu) -> Path:
    return STATE / "driver/nvidia/gpus" / gpu.address / "information"


def _describe(gpu: Gpu, minor: int, excluded: bool) -> None:
    _information(gpu).parent.mkdir(parents=True, exist_ok=True)
    _information(gpu).write_text(
        f"Model: \t\t {gpu.name}\nGPU UUID: \t {gpu.uuid}\nBus Type: \t PCIe\nBus Location: \t {gpu.address}\n"
        f"Device Minor: \t {minor}\nGPU Excluded:\t {'Yes' if excluded else 'No'}\n"
    )


def _is_excluded(gpu: Gpu) -> bool:
    return _information(gpu).exists() and "GPU Excluded:\t Yes" in _information(gpu).read_text()


def _add_pci_device(address: str, vendor: int, device: int, pci_class: int) -> None:
    folder = STATE / "pci" / address
    folder.mkdir()
    (folder / "vendor").write_text(f"{vendor:#06x}\n")
    (folder / "device").write_text(f"{device:#06x}\n")
    (folder / "class").write_text(f"{pci_class:#08x}\n")


def _bind(driver: str) -> None:
    (STATE / "module" / driver).mkdir(exist_ok=True)
    (STATE / "module" / driver / "initstate").write_text("live\n")
    for device in STATE.glob("pci/*"):
        if (device / "class").read_text() == "0x030200\n" and not (device / "driver").is_symlink():
            (device / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")


def _modinfo(name: str) -> str:
    done = subprocess.run(["/usr/sbin/modinfo", "-F", name, "nvidia"], capture_output=True, text=True, check=False)
    return done.stdout.strip()


if __name__ == "__main__":
    # The real modprobe calls this through `install` and `remove` rules.
    if sys.argv[1] == "unload":
        unload()
    elif sys.argv[1] in OTHER_MODULES:
        (STATE / "module" / sys.argv[1]).mkdir(exist_ok=True)
    elif error := load(sorted(Path("/etc/modprobe.d").glob("*.conf"))):
        sys.exit(f"modprobe: ERROR: could not insert 'nvidia': {error}")
