import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host import kernel_module, pci, workload
from ansible_collections.baremetal.gpu.plugins.module_utils.host.kernel_module import Module


def test_only_nvidia_display_devices_are_gpus(tmp_path):
    devices = {"06": "0x10de 0x030200", "07": "0x10de 0x040300", "08": "0x10de 0x068000", "09": "0x1a03 0x030000"}
    for bus, values in devices.items():
        (folder := tmp_path / f"0000:{bus}:00.0").mkdir()
        for name, value in zip(("vendor", "class", "device"), [*values.split(), "0x13f2"], strict=True):
            (folder / name).write_text(value + "\n")
    (tmp_path / "0000:06:00.0/driver").symlink_to("../drivers/nouveau")
    assert pci.gpus(tmp_path) == [pci.PciGpu("0000:06:00.0", 0x13F2, "nouveau")]


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("00000000:0B:00.0", "0000:0b:00.0"),
        ("GPU0000:65:00.0:", "0000:65:00.0"),
        ("GPU1: 0009:04:00.0:", "0009:04:00.0"),
        ("(PCI:0000:9b:00)", "0000:9b:00.0"),
    ],
)
def test_bus_ids_are_spelt_as_in_sysfs(text, address):
    assert pci.address_in(text) == address


@pytest.mark.parametrize(
    ("banner", "module"),
    [
        ("NVIDIA UNIX x86_64 Kernel Module  570.195.03  Sat Sep 20", Module("570.195.03", "proprietary")),
        ("NVIDIA UNIX Open Kernel Module for aarch64  595.80  Release Build", Module("595.80", "open")),
    ],
)
def test_loaded_module(banner, module):
    assert kernel_module.parse_banner(f"NVRM version: {banner}\nGCC version:  gcc version 12.3.0") == module


def test_jobs_are_told_from_services(tmp_path):
    table = [
        ("python", "", "/dev/nvidia3"),
        ("nvidia-persiste", "", "/dev/nvidia0"),
        ("containerd-shim", "shim\0-namespace\0k8s.io\0-id", "/dev/null"),
        ("containerd-shim", "shim\0-namespace\0moby\0-id", "/dev/null"),
        ("slurmstepd", "slurmstepd\0infinity\0", "/dev/null"),
        ("kubelet", "", "/dev/nvidiactl"),
        ("etcd", "", "/dev/null"),
    ]
    for pid, (name, command, device) in enumerate(table, 1):
        (tmp_path / f"{pid}/fd").mkdir(parents=True)
        (tmp_path / f"{pid}/comm").write_text(name + "\n")
        (tmp_path / f"{pid}/cmdline").write_text(command)
        (tmp_path / f"{pid}/exe").symlink_to(f"/usr/bin/{name.replace('persiste', 'persistenced')}")
        (tmp_path / f"{pid}/fd/3").symlink_to(device)
    expected = workload.Workload(
        ["'python' (pid 1)"],
        {},
        [1],
        ["container (pid 4)"],
        1,
        ["kubernetes"],
        ["etcd"],
        {"nvidia-persiste": 2, "kubelet": 6},
    )
    assert workload.observe(tmp_path) == expected
