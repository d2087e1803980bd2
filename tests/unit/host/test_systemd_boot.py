"""What systemd-boot will boot. tests/vm/test_systemd_boot.py holds the same code against the real loader."""

import shutil
import subprocess

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import images, systemd_boot
from boot_host import NEW, OLD, BootHost, bz_image, pe_file
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


@pytest.fixture
def host(tmp_path, monkeypatch):
    return BootHost(tmp_path, monkeypatch).with_systemd_boot()


@pytest.mark.parametrize(
    ("configured", "variables", "kernel"),
    [
        ("", {}, NEW),
        (f"default debian-{OLD[:7]}*", {}, OLD),
        ("default debian-*", {}, NEW),
        (f'default "DEBIAN-{OLD}.conf"', {}, OLD),
        (f"default debian-{OLD}", {}, NEW),
        (f"#default debian-{OLD}.conf", {}, NEW),
        ("default debian-*", {"LoaderEntryDefault": f"debian-{OLD}.conf"}, OLD),
        (f"default debian-{OLD}.conf", {"LoaderEntryDefault": "removed.conf"}, OLD),
        ("", {"LoaderEntryDefault": f"debian-{NEW}.conf", "LoaderEntryOneShot": f"debian-{OLD}.conf"}, OLD),
        ("default @saved", {"LoaderEntryLastBooted": f"debian-{OLD}.conf"}, OLD),
        ("", {"LoaderEntryLastBooted": f"debian-{OLD}.conf"}, NEW),
    ],
)
def test_the_default(host, configured, variables, kernel):
    host.loader_entry(OLD)
    host.loader_entry(NEW)
    host.write("/boot/efi/loader/loader.conf", configured)
    for name, value in variables.items():
        host.variable(name, value)
    boot = host.next_boot()
    assert (boot.kernel, boot.loader, boot.doubt, boot.options) == (kernel, "systemd-boot", "", "root=/dev/vda2 quiet")
    assert (boot.image, boot.initrds) == (f"/boot/efi/debian/{kernel}/linux", [f"/boot/efi/debian/{kernel}/initrd"])


@pytest.mark.parametrize(
    ("old", "new", "kernel"),
    [
        ({}, {"name": "new+3"}, NEW),
        ({}, {"name": "new+0-3"}, OLD),
        ({"name": "z"}, {"name": "a"}, NEW),
        ({"name": "z", "sort_key": ""}, {"name": "a", "sort_key": ""}, OLD),
        ({}, {"sort_key": ""}, OLD),
        ({"sort_key": "arch"}, {}, OLD),
        ({}, {"more": "architecture ia32"}, OLD),
        ({}, {"more": "linux /gone"}, OLD),
        ({}, {"name": "auto-new"}, OLD),
    ],
)
def test_the_order_of_entries(host, old, new, kernel):
    host.loader_entry(OLD, **old)
    host.loader_entry(NEW, **new)
    assert host.next_boot().kernel == kernel


def test_releases_before_251_know_no_sort_key(host):
    host.variable("LoaderInfo", "systemd-boot 249.11-0ubuntu3")
    host.loader_entry(OLD, name="z")
    host.loader_entry(NEW, name="a")
    assert host.next_boot().kernel == OLD


@pytest.mark.parametrize(("kind", "kernel"), [(systemd_boot.XBOOTLDR, NEW), ("0fc63daf-8483", OLD)])
def test_entries_in_boot_count_only_on_an_extended_boot_partition(host, kind, kernel):
    host.write(f"/run/udev/data/b{host.mount('/boot', 'vda3', 'vfat')}", f"E:ID_PART_ENTRY_TYPE={kind}\n")
    host.loader_entry(OLD)
    host.loader_entry(NEW, partition="/boot")
    assert host.next_boot().kernel == kernel


@pytest.mark.parametrize("sections", [{"uname": NEW.encode(), "linux": b""}, {"linux": bz_image(NEW)}])
def test_a_unified_kernel_image(host, sections):
    host.write("/boot/efi/EFI/Linux/any+2-1.efi", pe_file(osrel=b'ID="debian"\n', cmdline=b"ro\n", **sections))
    boot = host.next_boot()
    assert (boot.kernel, boot.initrds, boot.options, boot.doubt) == (NEW, None, "ro", "")


@pytest.mark.parametrize(("default", "title"), [("auto-reboot*", "auto-reboot-to-firmware-setup"), ("shell*", "Shell")])
def test_a_default_that_is_no_linux(host, default, title):
    host.loader_entry(NEW)
    host.write("/boot/efi/shell.efi", pe_file(text=b""))
    host.write("/boot/efi/loader/entries/shell.conf", "title Shell\nefi /shell.efi")
    host.write("/boot/efi/loader/loader.conf", f"default {default}")
    assert host.next_boot().not_linux == title


@pytest.mark.parametrize(
    ("configured", "words"), [("timeout menu-force", "waits at its menu"), ("preferred x", "preferred entry")]
)
def test_what_cannot_be_known_is_said(host, configured, words):
    assert "no entry" in host.next_boot().doubt
    host.loader_entry(NEW)
    host.write("/boot/efi/loader/loader.conf", configured)
    assert words in host.next_boot().doubt


def test_a_loader_that_has_never_run_is_a_doubt(host):
    host.loader_entry(OLD)
    host.variable("LoaderInfo", "")
    assert (host.next_boot().kernel, "did not start" in host.next_boot().doubt) == (OLD, True)


VERSIONS = st.lists(st.sampled_from([*"0129abZ~-^._+", "10"]), max_size=6).map("".join)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="it compares with systemd-analyze")
@settings(max_examples=100)
@given(VERSIONS, VERSIONS, VERSIONS)
def test_versions_compare_as_in_systemd(common, one, other):
    argv = ["systemd-analyze", "compare-versions", "--", common + one, common + other]
    status = subprocess.run(argv, capture_output=True, check=False).returncode
    assert systemd_boot.compare_versions(common + one, common + other) == {0: 0, 11: 1, 12: -1}[status]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 900), st.binary(max_size=8))
def test_a_damaged_image_raises_nothing(host, at, noise):
    whole = pe_file(osrel=b"ID=debian", linux=bz_image(NEW))
    for content in (whole[:at], whole[:at] + noise + whole[at + len(noise) :]):
        host.write("/image", content)
        assert images.release("/image") == NEW or content != whole
        assert set(images.unified("/image")) <= {".osrel", ".cmdline"}
