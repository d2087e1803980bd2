"""The boot check on images that real cpio and real compressors made."""

import struct
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.driver import boot_check, kernel_side
from ansible_collections.baremetal.gpu.plugins.module_utils.host import compression, kernel_options
from ansible_collections.baremetal.gpu.plugins.module_utils.host.initramfs import Contents, Damaged
from boot_files import BLACKLIST, DRIVER, KERNEL, Host, code, cpio, nvidia, outcome_of, piped, put
from hypothesis import given, settings
from hypothesis import strategies as st

MODULES = f"usr/lib/modules/{KERNEL}"
NVIDIA, NOUVEAU = f"{MODULES}/updates/dkms/nvidia.ko", f"{MODULES}/kernel/drivers/gpu/drm/nouveau/nouveau.ko.xz"
OURS, OPTION = "etc/modprobe.d/baremetal-gpu.conf", "options nvidia NVreg_EnableGpuFirmware=0\n"
MICROCODE = {"kernel/x86/microcode/GenuineIntel.bin": "microcode"}
DRACUT = {"usr/lib/dracut/modules.txt": ""}
# As mkinitramfs calls them.
COMPRESSORS = ["cat", "gzip -n", "zstd -q -9", "xz --check=crc32", "xz --format=lzma", "lz4 -9 -l"]


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch)


def build(host, files, compressor="gzip", before="true"):
    put(host.image, cpio(MICROCODE) + piped(compressor, cpio({"init": "", **files}, before)))


def test_a_missing_image_is_refused_only_if_the_entry_names_it(host):
    assert host.check() is None
    host.image.unlink()
    assert (code(host.check()), str(host.image) in host.check().evidence) == ("next_boot_broken", True)
    host.boot = replace(host.boot, initrds=None, loader="", doubt="No boot loader was found.")
    assert (code(host.check()), KERNEL in host.check().evidence) == ("next_boot_unknown", True)
    host.write("run/systemd/container", "docker")
    assert host.check() is None


def test_each_image_of_the_entry_counts_and_the_last_wins(host):
    extra = host.root / "boot/extra.img"
    build(host, {NVIDIA: nvidia("590.48.01")})
    host.boot = replace(host.boot, initrds=[str(host.image), str(extra)])
    assert "extra.img is missing" in host.check().evidence
    put(extra, cpio({NVIDIA: nvidia()}))
    assert host.check() is None


@pytest.mark.parametrize(
    ("options", "config", "expected"),
    [
        ("root=UUID=1", "", "next_boot_broken"),
        ("root=/dev/mapper/vg-root", "", "next_boot_broken"),
        ("root=PARTUUID=1", "", None),
        ("root=UUID=1 panic=-1", "", None),
        ("root=UUID=1", 'CONFIG_INITRAMFS_SOURCE=""', "next_boot_broken"),
        ("root=UUID=1", 'CONFIG_INITRAMFS_SOURCE="/build/root"', None),
    ],
)
def test_an_entry_with_no_initramfs(host, options, config, expected):
    host.write(f"boot/config-{KERNEL}", config)
    host.boot = replace(host.boot, initrds=[], options=options)
    assert code(host.check()) == expected


def test_the_kernels_own_file_and_an_entry_that_is_not_linux(host):
    kernel = host.root / "boot/vmlinuz"
    host.boot = replace(host.boot, image=str(kernel))
    assert "is missing" in host.check().evidence
    whole = (bytes(0x1F1) + struct.pack("<B2xI10x", 3, 1000) + b"HdrS").ljust(4 * 512 + 16000, b"\0")
    for content, expected in ((b"", "next_boot_broken"), (whole[:-512], "next_boot_broken"), (whole, None)):
        put(kernel, content)
        assert code(host.check()) == expected
    host.boot = replace(host.boot, not_linux="UEFI Firmware Settings")
    assert "UEFI Firmware Settings" in outcome_of(lambda: boot_check.check_boot(KERNEL)).evidence


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_the_module_in_the_image_is_compared_whatever_the_dates(host, compressor):
    build(host, {NVIDIA: nvidia()}, compressor)
    assert host.check() is None
    build(host, {NVIDIA: nvidia("590.48.01")}, compressor)
    assert (code(host.check()), "590.48.01" in host.check().evidence) == ("initramfs_stale", True)
    put(host.image, host.image.read_bytes()[: -530 if compressor == "cat" else -60])
    assert code(host.check()) == "next_boot_broken"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({NVIDIA: nvidia(licence="NVIDIA")}, "initramfs_stale"),
        ({f"lib/modules/{KERNEL}/updates/nvidia-current-open.ko": nvidia("550.1")}, "initramfs_stale"),
        ({f"{MODULES}/kernel/nvidiafb.ko": nvidia("1"), f"{MODULES}/nvidia-wmi-ec-backlight.ko": nvidia("1")}, None),
        ({"usr/lib/modules/6.1.0-amd64/kernel/ext4.ko": ""}, "next_boot_broken"),
        ({"squash-root.img": ""}, "next_boot_unknown"),
    ],
)
def test_other_contents(host, files, expected):
    build(host, files)
    assert code(host.check()) == expected


def test_a_compressed_module_in_an_archive_that_is_not_compressed(host):
    for version, expected in (("595.91.07", None), ("590.48.01", "initramfs_stale")):
        modules = cpio({f"{NVIDIA}.xz": piped("xz --check=crc32", nvidia(version))})
        put(host.image, cpio(MICROCODE) + modules + piped("zstd", cpio({"init": ""})))
        assert code(host.check()) == expected


@pytest.mark.parametrize(
    ("on_disk", "in_image", "expected"),
    [
        (OPTION, {NVIDIA: nvidia()}, "initramfs_stale"),
        (OPTION, {NVIDIA: nvidia(), OURS: BLACKLIST}, "initramfs_stale"),
        ("", {NVIDIA: nvidia(), OURS: OPTION}, "initramfs_stale"),
        (OPTION, {NVIDIA: nvidia(), OURS: f"# An earlier comment.\n{OPTION}"}, None),
        (OPTION, {NVIDIA: nvidia(), OURS: "->../site/gpu.conf", "etc/site/gpu.conf": OPTION}, None),
        (OPTION, {}, None),
        ("", {NVIDIA: nvidia()}, None),
    ],
)
def test_options_matter_where_the_module_loads_from_the_image(host, on_disk, in_image, expected):
    put(host.settings, BLACKLIST + on_disk)
    build(host, in_image)
    assert code(host.check()) == expected


@pytest.mark.parametrize("twin", ["a", "z"])
def test_a_file_that_dracut_has_hard_linked(host, twin):
    build(host, {NOUVEAU: "", OURS: BLACKLIST}, before=f"ln {OURS} {twin}")
    assert host.check() is None


@pytest.mark.parametrize(
    ("files", "options", "is_blocked"),
    [
        ({}, "", False),
        ({OURS: BLACKLIST}, "", True),
        ({OURS: ""}, "", False),
        ({"usr/lib/modprobe.d/nvidia.conf": "blacklist nouveau\n"}, "", True),
        ({"usr/lib/modprobe.d/nvidia.conf": "blacklist nouveau\n", "etc/modprobe.d/nvidia.conf": ""}, "", False),
        ({"etc/modprobe.d/a.conf.old": "blacklist nouveau\n"}, "", False),
        ({"etc/modprobe.d/a.conf": "#blacklist nouveau\n"}, "", False),
        ({"etc/modprobe.d/a.conf": "install nouveau /bin/false\n"}, "", True),
        ({"etc/modprobe.d/a.conf": "options nouveau \\\n modeset=0\n"}, "", True),
        ({}, "modprobe.blacklist=ast,nouveau", True),
        ({}, "module_blacklist=nouveau", True),
        ({}, "nouveau.modeset=0", True),
        ({}, "nomodeset", True),
        ({}, "nomodeset nouveau.modeset=1", False),
        ({}, "modprobe.blacklist=nouveau2", False),
        ({}, "blacklist=nouveau", True),
        ({}, "rd.driver.blacklist=nouveau", False),
        (DRACUT, "rd.driver.blacklist=nouveau", True),
        ({**DRACUT, "etc/cmdline.d/01-default.conf": "rd.driver.blacklist=nouveau\n"}, "", True),
        ({OURS: BLACKLIST, "conf/modules": "nouveau\n"}, "", False),
        ({OURS: BLACKLIST, **DRACUT, "etc/cmdline.d/20-force_drivers.conf": "rd.driver.pre=nouveau\n"}, "", False),
        ({OURS: "blacklist nouveau\n", f"{MODULES}/kernel/nova-core.ko": ""}, "", False),
    ],
)
def test_whatever_blocks_nouveau_in_the_image_will_do(host, files, options, is_blocked):
    build(host, {NOUVEAU: "", **files})
    host.boot = replace(host.boot, options=options)
    assert code(host.check()) == (None if is_blocked else "gpu_claimed")


def test_nouveau_must_be_blocked_on_the_root_file_system_too(host):
    host.settings.unlink()
    assert code(host.check()) == "gpu_claimed"
    host.write("usr/lib/modprobe.d/nvidia.conf", "blacklist nouveau\n")
    assert host.check() is None


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda _image: b"", "next_boot_broken"),
        (lambda _image: cpio(MICROCODE), "next_boot_broken"),
        (lambda _image: b"not an image", "next_boot_broken"),
        (lambda image: image + b"a=1\n\0\0\0\0" + bytes(8) + b"#BOOTCONFIG\n", None),
        (lambda image: image + cpio(MICROCODE), "next_boot_unknown"),
    ],
)
def test_damage(host, spoil, expected):
    build(host, {}, "zstd")
    put(host.image, spoil(host.image.read_bytes()))
    assert code(host.check()) == expected


def test_an_image_that_the_host_cannot_unpack_is_a_warning(host, monkeypatch):
    build(host, {NVIDIA: nvidia("590.48.01")})
    monkeypatch.setitem(compression.PROGRAMS, b"\x1f\x8b", "absent-unpacker")
    assert (code(host.check()), "is not installed" in host.check().evidence) == ("next_boot_unknown", True)


def test_the_initramfs_inside_a_unified_kernel_image(host):
    inner = piped("zstd", cpio({"init": "", NVIDIA: nvidia("590.48.01")}))
    header = (b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s2xH12xH2x", 0x40, b"PE\0\0", 1, 0)) + struct.pack(
        "<8sI8xI16x", b".initrd", len(inner), 1024
    )
    image = host.write("efi/EFI/Linux/debian.efi", header.ljust(1024, b"\0") + inner + b"the next section")
    host.boot = replace(host.boot, image=str(image), initrds=None)
    build(host, {NVIDIA: nvidia()})
    assert (code(host.check()), "debian.efi" in host.check().remedy) == ("initramfs_stale", True)


def test_no_cut_or_changed_byte_ends_in_anything_but_a_verdict(tmp_path):
    whole = cpio({"init": "#!/bin/sh\n", OURS: BLACKLIST, "lib": "->usr/lib"})
    end = whole.index(b"TRAILER!!!")

    def is_damaged(data):
        try:
            Contents(lambda _name: True).add_image(str(put(tmp_path / "image", data)))
        except Damaged:
            return True
        return False

    @given(st.integers(1, end), st.binary(min_size=1, max_size=1))
    @settings(max_examples=300)
    def check(at, byte):
        assert is_damaged(whole[:at])
        is_damaged(whole[:at] + byte + whole[at + 1 :])

    assert not is_damaged(whole)
    check()


def test_the_command_line_is_split_as_the_kernel_does():
    line = 'a.b-c="x y" quiet a.b_c=2 -- a.b_c=for-init'
    assert (kernel_options.values(line, "a.b_c"), kernel_options.values(line, "quiet")) == (["x y", "2"], [""])


class Record(dict):
    def get(self, name, _kind):
        return super().get(name)

    put = dict.__setitem__


@pytest.mark.parametrize(("options", "rebuilds"), [("", False), ("NVreg_EnableGpuFirmware=0", True)])
def test_a_host_from_before_dracuts_file_is_rebuilt_only_if_its_image_is_wrong(host, options, rebuilds):
    side = kernel_side.KernelSide(SimpleNamespace(system=host.system), Record())
    driver, calls = replace(DRIVER, module_options=options), host.root / "calls"
    host.write("bin/update-initramfs", f"#!/bin/sh\necho >>{calls}\n")
    side.configure(driver, Outcome(), apply=True)
    build(host, {NVIDIA: nvidia(), **DRACUT})
    host.write("bin/dracut", "#!/bin/sh\n")
    calls.unlink()

    side.configure(driver, Outcome(), apply=True)
    file = host.root / "etc/dracut.conf.d/baremetal-gpu.conf"
    assert (calls.exists(), f'install_optional_items+=" {host.settings} "' in file.read_text()) == (rebuilds, True)
    side.configure(driver, again := Outcome(), apply=True)
    assert again.changes == []
    side.configure(None, Outcome(), apply=True)
    assert not file.exists()
