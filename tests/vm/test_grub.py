"""The boot check's prediction, and the steps of a trial boot, against Debian's real GRUB and grub-mkconfig."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands
from ansible_collections.baremetal.gpu.plugins.module_utils.host import trial_boot
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders.trial import TRIAL_OPTIONS
from boot_host import ROOT_UUID
from grub_menus import ADVANCED, path_of

from vm import disk, images
from vm.loader_disk import FIRMWARE_MENU, OPTIONS, STUCK, LoaderDisk, image, packaged

KNOWN_GOOD = (
    'menuentry "Known good" --id known-good {{\n  search --fs-uuid --set=root {uuid}\n'
    "  linux /boot/vmlinuz-{a} {options} known=good\n  initrd /boot/initrd.img-{a}\n}}\n"
)
TITLE = "Debian GNU/Linux, with Linux {a}"


class GrubDisk(LoaderDisk):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.a, self.b = images.kernels()
        self.install_loader(disk.LOADERS["grubx64.efi"])
        self.write("/boot/efi/EFI/debian/grub.cfg", disk.STUB)
        self.write("/etc/default/grub", f'GRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_CMDLINE_LINUX="{OPTIONS}"\n')
        self.append("/etc/default/grub", "GRUB_DISTRIBUTOR=Debian\n")
        self.write("/etc/grub.d/40_custom", '#!/bin/sh\nexec tail -n +3 "$0"\n')
        self.grubenv()
        self.add(self.a)

    def fill(self, text):
        names = {"a": self.a, "b": self.b, "uuid": ROOT_UUID, "options": OPTIONS, "advanced": ADVANCED}
        return text.format(**names, id_a=path_of(self.a))

    def add(self, kernel):
        self.write(f"/boot/vmlinuz-{kernel}", packaged(f"/boot/vmlinuz-{kernel}"))
        self.write(f"/boot/initrd.img-{kernel}", "This is no archive, so the kernel finds no root and panics.")

    def update_grub(self):
        absent = [kernel for kernel in (self.a, self.b) if not self.at(f"/boot/vmlinuz-{kernel}").exists()]
        with image().scratch() as tree:
            tree.write({path: self.at(path).read_text() for path in ("/etc/default/grub", "/etc/grub.d/40_custom")})
            removed = " ".join(f"/boot/vmlinuz-{kernel}" for kernel in absent)
            self.write("/boot/grub/grub.cfg", tree.sh(f"rm -f /etc/default/grub.d/* {removed}; grub-mkconfig") + "\n")


def set_up(default="0", started="a", settings="", environment=None, script="", custom="", removed=""):
    return default, started, settings, environment or {}, script, custom, removed


SET_UPS = {
    "newest": set_up(started="b"),
    "position-in-submenu": set_up("1>2"),
    "position-of-a-submenu": set_up("1", "b"),
    "position-past-the-menu": set_up("7", "b"),
    "recovery-entry": set_up("1>3"),
    "id": set_up("{id_a}"),
    "id-of-a-removed-kernel": set_up("{advanced}>gnulinux-5.10.0-advanced-{uuid}", "b"),
    "titles": set_up(f"Advanced options for Debian GNU/Linux>{TITLE}"),
    "title-and-position": set_up("Advanced options for Debian GNU/Linux>2"),
    # 10_linux writes a line to correct this, but compares "x$default" with the bare title, which never holds.
    "short-title": set_up(TITLE, "b"),
    "short-title-without-submenu": set_up(TITLE, settings="GRUB_DISABLE_SUBMENU=y"),
    "saved": set_up("saved", environment={"saved_entry": "{id_a}"}),
    "saved-but-unused": set_up("0", "b", environment={"saved_entry": "{id_a}"}),
    "nothing-saved": set_up("saved", "b"),
    "grub-reboot": set_up(environment={"next_entry": "1>2"}),
    "unquoted-id-in-40_custom": set_up("known-good", script=KNOWN_GOOD),
    "unquoted-id-in-custom.cfg": set_up("known-good", custom=KNOWN_GOOD),
    "default-set-in-custom.cfg": set_up(
        custom=KNOWN_GOOD + 'if [ -n "$prefix" -a ! -f /x ]; then default="Known good"; fi'
    ),
    "id-that-begins-with-a-digit": set_up("0ld", "b", custom=KNOWN_GOOD.replace("known-good", "0ld")),
    "firmware-settings": set_up("2", FIRMWARE_MENU),
    "kernel-gone": set_up("{id_a}", STUCK, removed="/boot/vmlinuz-{a}"),
    "kernel-gone-with-fallback": set_up(custom=KNOWN_GOOD + "set fallback=3", removed="/boot/vmlinuz-{b}"),
    "kernel-gone-with-named-fallback": set_up(
        started=STUCK, custom=KNOWN_GOOD + "set fallback=known-good", removed="/boot/vmlinuz-{b}"
    ),
    "initramfs-gone": set_up(started="b", custom=KNOWN_GOOD + "set fallback=3", removed="/boot/initrd.img-{b}"),
}


@pytest.mark.parametrize("name", SET_UPS)
def test_the_prediction_is_what_grub_boots(tmp_path, monkeypatch, name):
    default, started, settings, environment, script, custom, removed = SET_UPS[name]
    host = GrubDisk(tmp_path, monkeypatch)
    host.add(host.b)
    host.append("/etc/default/grub", host.fill(f"GRUB_DEFAULT='{default}'\n{settings}\n"))
    host.append("/etc/grub.d/40_custom", host.fill(script))
    host.write("/boot/grub/custom.cfg", host.fill(custom) + "\n")
    host.grubenv(**{key: host.fill(value) for key, value in environment.items()})
    host.update_grub()
    if removed:
        host.at(host.fill(removed)).unlink()
    assert host.check_boot().what == {"a": host.a, "b": host.b}.get(started, started)


def test_a_partition_for_boot(tmp_path, monkeypatch):
    host = GrubDisk(tmp_path, monkeypatch)
    host.add(host.b)
    host.append("/etc/default/grub", "GRUB_DEFAULT='1>2'\n")
    host.update_grub()
    host.partition = "/boot"
    host.mount("/boot", "vda3", "ext4", ROOT_UUID)
    for path in ("/boot/grub/grub.cfg", "/boot/efi/EFI/debian/grub.cfg"):
        host.write(path, host.at(path).read_text().replace("/boot/", "/"))
    assert (host.next_boot().initrds, host.check_boot().what) == ([f"/boot/initrd.img-{host.a}"], host.a)


@pytest.fixture
def held(tmp_path, monkeypatch):
    """Return a host that held kernel A, and then got B."""

    def make(settings="", secure_boot=False):
        host = GrubDisk(tmp_path, monkeypatch, secure_boot)
        host.append("/etc/default/grub", host.fill(settings) + "\n")
        host.update_grub()
        assert trial_boot.obstacle(host.a) == ""
        trial_boot.hold(host.a)
        host.add(host.b)
        host.update_grub()
        return host

    return make


def test_a_trial_that_passes_under_secure_boot(held):
    host = held(secure_boot=True)
    usual = host.check_boot()
    assert usual.what == host.a
    trial_boot.arm(host.b)
    assert host.check_boot() == (host.b, f"{usual.options} {TRIAL_OPTIONS}")
    assert host.check_boot() == usual
    trial_boot.accept(host.b)
    assert host.check_boot() == (host.b, usual.options)
    assert sorted(path.name for path in host.at("/boot/grub").iterdir()) == ["grub.cfg", "grubenv"]


def test_a_kernel_that_panics_gives_way_to_the_old_one(held):
    host = held("GRUB_DEFAULT=saved\nGRUB_SAVEDEFAULT=true")
    trial_boot.arm(host.b)
    assert [each.what for each in host.run(2)] == [host.b, host.a]
    assert "Kernel panic" in host.serial
    assert "saved_entry" not in host.at("/boot/grub/grubenv").read_text()
    assert host.next_boot().kernel == host.a


def test_a_kernel_that_secure_boot_rejects_gives_way_too(held):
    host = held(secure_boot=True)
    trial_boot.arm(host.b)
    signed = packaged(f"/boot/vmlinuz-{host.b}")
    host.write(f"/boot/vmlinuz-{host.b}", signed[:100_000] + b"tampered" + signed[100_008:])
    assert [each.what for each in host.run(1)] == [host.a]
    assert "bad shim signature" in host.serial


def test_the_flag_on_the_esp_serves_a_boot_that_grub_cannot_write(held):
    host = held()
    host.write(f"/sys/dev/block/{host.mount('/', 'vda2', 'ext4')}/md/level", "raid1")
    trial_boot.arm(host.b)
    assert host.at("/boot/efi/baremetal-gpu.env").exists()
    assert [host.check_boot().what for _ in range(2)] == [host.b, host.a]


def test_no_trial_starts_if_grub_cannot_clear_the_flag(held):
    host = held()
    trial_boot.arm(host.b)
    # mke2fs leaves a hole for the zeros, and GRUB writes to no file that has one.
    host.append("/boot/grub/baremetal-gpu.env", "\0" * 16384 + "#")
    assert [each.what for each in host.run(1)] == [host.a]
    assert ("sparse file not allowed" in host.serial, host.next_boot().kernel) == (True, host.b)


@pytest.mark.parametrize("default", ["saved", "'{id_a}'"], ids=["saved_entry", "GRUB_DEFAULT"])
def test_a_pin_moves_to_the_accepted_kernel(held, monkeypatch, default):
    host, ran = held(f"GRUB_DEFAULT={default}"), []
    monkeypatch.setattr(commands, "must", lambda argv, timeout: (ran.append(argv[0]), host.update_grub()))
    host.grubenv(saved_entry=path_of(host.a))
    trial_boot.accept(host.b)
    assert (host.check_boot().what, ran) == (host.b, [] if default == "saved" else ["grub-mkconfig"])
    assert path_of(host.b) in host.at("/boot/grub/grubenv" if default == "saved" else "/etc/default/grub").read_text()
