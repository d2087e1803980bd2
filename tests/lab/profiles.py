"""Named hardware and operating systems that a lab host can have."""

from __future__ import annotations

import zlib
from dataclasses import replace

from .guest.machine import Gpu, Machine

# Name: PCI buses, device id, product name, architecture, memory in MiB.
GPUS = {
    "none": ("", 0, "", "", 0),
    "m60": ("06 07 84 85", 0x13F2, "Tesla M60", "Maxwell", 8192),
    "t4": ("3b", 0x1EB8, "Tesla T4", "Turing", 15360),
    "h100": ("1a ca", 0x2331, "NVIDIA H100 PCIe", "Hopper", 81559),
    "hgx-h100": ("18 2a", 0x2330, "NVIDIA H100 80GB HBM3", "Hopper", 81559),
    "hgx-b200": ("18 2a", 0x2901, "NVIDIA B200", "Blackwell", 183359),
    "gb200": ("08 09", 0x2941, "NVIDIA GB200", "Blackwell", 189471),
    "h100x8": ("1a 3b 4c 5d 9b bb ca db", 0x2331, "NVIDIA H100 PCIe", "Hopper", 81559),
}
SWITCHES = {"hgx-h100": "nvswitch", "hgx-b200": "connectx"}
SYSTEMS = {
    "ubuntu-24.04": 'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n',
    "rocky-9": 'NAME="Rocky Linux"\nID="rocky"\nVERSION_ID="9.7"\nPLATFORM_ID="platform:el9"\n',
    "rocky-10": 'NAME="Rocky Linux"\nID="rocky"\nVERSION_ID="10.1"\nPLATFORM_ID="platform:el10"\n',
    "debian-13": 'NAME="Debian GNU/Linux"\nID=debian\nVERSION_ID="13"\nVERSION_CODENAME=trixie\n',
}
# The faults that the stand-ins follow. The two module faults and cuda_fails can be limited to a driver version.
# Those marked "boot" show from the next boot.
FAULTS = {
    "inforom_corrupt": "plain nvidia-smi warns and exits 14",
    "smi_hangs": "nvidia-smi never returns, and ignores SIGTERM",
    "gpu_lost": "nvidia-smi cannot get the GPU's handle",
    "gpu_off_pci": "the GPU is absent from PCI (boot)",
    "ecc_uncorrectable": "volatile uncorrectable ECC errors",
    "repair_pending": "a row remap or page retirement is pending",
    "remap_failed": "a row remap failed",
    "reset_required": "the recovery action is Reset",
    "reset_hangs": "nvidia-smi --gpu-reset never returns, and ignores SIGTERM",
    "overheating": "hardware thermal slowdown",
    "link_narrowed": "PCIe runs at x4",
    "fabric_down": "the fabric stays In Progress",
    "dcgm_sram_threshold": "DCGM's diagnostic asks for the GPU to be isolated",
    "mig_enabled": "MIG mode is on",
    "module_rejected": "the kernel rejects the module's key",
    "module_build_fails": "the DKMS build fails",
    "cuda_fails": "no CUDA program starts, while nvidia-smi and the kernel log show nothing",
    # These take words: any of a PCI address, the start of a driver version, and the number that the fault needs.
    "cuda_wrong": "one SM computes a wrong answer",
    "cuda_bad_memory": "one bit of the memory is stuck, 100 MiB in, or as far as a word such as 9000MiB says",
    "cuda_bad_copy": "copies to the host or to a peer change the data",
    "cuda_slow": "arithmetic and copies within the GPU lose 30%, or what a word such as 10% says",
    "cuda_slow_link": "copies to and from the host and peers lose 75%, or what a word such as 10% says",
    "cuda_hangs": "the first kernel never ends",
    "cuda_crashes": "the library aborts at the first kernel",
    "cuda_start_error": "cuInit returns 999, or what a word such as error802 says",
    "cuda_kernel_error": "the first kernel ends in error 719, or what a word such as error214 says",
    "cuda_ptx_refused": "the driver does not compile PTX",
    "secure_boot": "the firmware wants signed modules",
    "key_enrolled": "the firmware trusts DKMS's key",
    "nouveau_forced": "nouveau loads although it is blocked (boot)",
    "slow_boot": "each boot takes as many seconds as the value says before any service starts (boot)",
}


def machine(profile: str, nouveau: bool) -> Machine:
    buses, device_id, name, architecture, memory = GPUS[profile]
    return Machine(
        [Gpu(f"0000:{bus}:00.0", device_id, name, architecture, memory) for bus in buses.split()],
        nouveau,
        switches=SWITCHES.get(profile, ""),
    )


def individual(gpu: Gpu, seed: str) -> Gpu:
    """Return a card of this model with a serial number and a UUID of its own. An M60's board has two GPUs."""
    board = gpu.address[:6] if gpu.name == "Tesla M60" else gpu.address
    return replace(gpu, serial=f"165{zlib.crc32(f'{seed} {board}'.encode()):010}", chip=f"{seed} {gpu.address}")
