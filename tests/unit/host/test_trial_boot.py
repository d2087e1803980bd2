"""The steps of a trial boot on real files. The real loaders take them in tests/vm."""

import itertools
import os

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import files
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.host import trial_boot
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import efi
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders.trial import TRIAL_OPTIONS
from boot_host import BOOT_UUID, NEW, NEWER, OLD, BootHost, bz_image, pe_file
from grub_menus import CUSTOM, MACHINE_ID, add_bls, body, debian, enterprise, path_of

OWN = f"menuentry Mine {{\n{body(OLD, 'mine')}}}"
# As the real program, it takes GRUB_DEFAULT from these files by way of a shell.
MKCONFIG = """#!/bin/sh -e
cd "$(dirname "$0")/.."
for file in etc/default/grub etc/default/grub.d/*.cfg; do [ ! -f "$file" ] || . "./$file"; done
sed -i "/^else$/{n;s/set default=.*/set default=\\"$GRUB_DEFAULT\\"/}" ".$2"
"""


class Grub:
    """A host with kernel OLD, and what a kernel's package does to it."""

    def __init__(self, host, default="0"):
        self.host, self.default, self.kernels = host.with_efi(), default, []
        host.write("/etc/default/grub", "GRUB_TIMEOUT=5\nGRUB_DEFAULT=0\n")
        host.write("/etc/default/grub.d/50-site.cfg", f"GRUB_DEFAULT='{default}'\n")
        host.write("/bin/grub-mkconfig", MKCONFIG)
        host.at("/bin/grub-mkconfig").chmod(0o755)
        host.write("/boot/grub/custom.cfg", "# no final newline")
        host.grubenv(saved_entry=path_of(OLD))
        self.install(OLD)

    def install(self, kernel):
        self.kernels.insert(0, kernel)
        debian(self.host, self.kernels, self.default)

    def remove(self, kernel):
        self.kernels.remove(kernel)
        self.host.at(f"/boot/vmlinuz-{kernel}").unlink()
        debian(self.host, self.kernels, self.default)

    def spend_the_trial(self):
        for path in self.host.root.rglob("baremetal-gpu.env"):
            path.write_text(path.read_text().replace("=1", "=0"))


class Enterprise(Grub):
    def __init__(self, host, updates_default):
        self.host, self.updates_default = host.with_efi(), updates_default
        enterprise(host, [OLD])
        host.grubenv("/boot/grub2/grubenv", saved_entry=f"{MACHINE_ID}-{OLD}", boot_success=1)

    def install(self, kernel):
        add_bls(self.host, kernel)
        if self.updates_default:
            self.host.grubenv("/boot/grub2/grubenv", saved_entry=f"{MACHINE_ID}-{kernel}", boot_success=1)

    def remove(self, kernel):
        self.host.at(f"/boot/vmlinuz-{kernel}").unlink()
        self.host.at(f"/boot/loader/entries/{MACHINE_ID}-{kernel}.conf").unlink()


class SystemdBoot:
    def __init__(self, host, configured="", **variables):
        self.host = host.with_systemd_boot()
        host.write("/boot/efi/loader/loader.conf", f"timeout 3\n{configured}\n")
        for name, value in variables.items():
            host.variable(name, value)
        self.install(OLD)

    def install(self, kernel):
        self.host.loader_entry(kernel)

    def remove(self, kernel):
        self.host.at(f"/boot/efi/debian/{kernel}/linux").unlink()
        self.host.at(f"/boot/efi/loader/entries/debian-{kernel}.conf").unlink()

    def spend_the_trial(self):
        efi.set_loader_text("LoaderEntryOneShot", "")


# How each host is set up, and whether it takes a newer kernel by itself.
SCHEMES = {
    "grub-newest": (Grub, True),
    "grub-saved": (lambda host: Grub(host, "saved"), False),
    "grub-pinned": (lambda host: Grub(host, path_of(OLD)), False),
    "el-updates-default": (lambda host: Enterprise(host, True), True),
    "el-pinned": (lambda host: Enterprise(host, False), False),
    "systemd-newest": (SystemdBoot, True),
    "systemd-glob": (lambda host: SystemdBoot(host, "default *"), True),
    "systemd-pinned": (lambda host: SystemdBoot(host, f"default debian-{OLD}.conf"), False),
    "systemd-variable": (lambda host: SystemdBoot(host, LoaderEntryDefault=f"debian-{OLD}.conf"), False),
    "systemd-saved": (
        lambda host: SystemdBoot(host, "default @saved", LoaderEntryLastBooted=f"debian-{OLD}.conf"),
        False,
    ),
}
every_scheme = pytest.mark.parametrize("scheme", SCHEMES)


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return BootHost(tmp_path, monkeypatch)


def upcoming(host):
    boot = host.next_boot()
    assert (boot.doubt, boot.not_linux) == ("", "")
    return boot.kernel, boot.options.endswith(TRIAL_OPTIONS)


def twice(host, step, *arguments):
    step(*arguments)
    state = host.state()
    step(*arguments)
    assert host.state() == state


def ours(host):
    return [path for path, content in host.state().items() if "baremetal" in path.name or b"baremetal" in content]


@every_scheme
def test_a_kernel_that_passes(host, scheme):
    make, follows = SCHEMES[scheme]
    system, before = make(host), host.state()
    assert (trial_boot.obstacle(OLD), host.state()) == ("", before)
    twice(host, trial_boot.hold, OLD)
    system.install(NEW)
    assert upcoming(host) == (OLD, False)
    twice(host, trial_boot.arm, NEW)
    assert upcoming(host) == (NEW, True)
    system.spend_the_trial()
    assert upcoming(host) == (OLD, False)
    twice(host, trial_boot.accept, NEW)
    assert (upcoming(host), ours(host)) == ((NEW, False), [])
    if scheme == "grub-pinned":
        assert host.at("/etc/default/grub.d/50-site.cfg").read_text() == f"GRUB_DEFAULT='{path_of(NEW)}'\n"
    else:
        system.install(NEWER)
        assert upcoming(host) == (NEWER if follows else NEW, False)


@every_scheme
def test_a_kernel_that_fails_leaves_no_trace(host, scheme):
    system = SCHEMES[scheme][0](host)
    before = host.state()
    trial_boot.hold(OLD)
    system.install(NEW)
    trial_boot.hold(OLD)
    trial_boot.arm(NEW)
    twice(host, trial_boot.disarm)
    assert upcoming(host) == (OLD, False)
    system.remove(NEW)
    twice(host, trial_boot.release)
    assert host.state() == before


@every_scheme
@pytest.mark.parametrize("last", ["accept", "release"])
def test_a_power_cut_after_any_write_leaves_a_sound_default(tmp_path, monkeypatch, scheme, last):
    """Between the writes, too, the new kernel boots only on trial, until it has passed. A repeated step ends well."""

    class PowerCut(BaseException):
        pass

    def cutting(write):
        def guarded(*arguments):
            if next(writes) == cut:
                raise PowerCut
            write(*arguments)

        return guarded

    def step(function, arguments, allowed):
        try:
            function(*arguments)
        except PowerCut:
            assert upcoming(host) in allowed
            function(*arguments)

    monkeypatch.setattr(files, "replace", cutting(files.replace))
    monkeypatch.setattr(efi, "set_loader_text", cutting(efi.set_loader_text))
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
    for cut in itertools.count():
        host, writes = BootHost(tmp_path / str(cut), monkeypatch), itertools.count()
        monkeypatch.setenv("PATH", f"{host.root}/bin:{os.environ['PATH']}")
        system, held, tried = SCHEMES[scheme][0](host), (OLD, False), (NEW, True)
        step(trial_boot.hold, [OLD], [held])
        system.install(NEW)
        step(trial_boot.arm, [NEW], [held, tried])
        assert upcoming(host) == tried
        if last == "accept":
            step(trial_boot.accept, [NEW], [held, tried, (NEW, False)])
        else:
            step(trial_boot.disarm, [], [held, tried])
            system.remove(NEW)
            step(trial_boot.release, [], [held])
        assert (upcoming(host), ours(host)) == ((NEW, False) if last == "accept" else held, [])
        if next(writes) <= cut:
            break


@pytest.mark.parametrize("make", [Grub, SystemdBoot])
def test_a_kernel_that_is_not_the_newest_is_pinned(host, make):
    system = make(host)
    system.install(NEW)
    trial_boot.hold(NEW)
    trial_boot.arm(OLD)
    trial_boot.accept(OLD)
    assert (upcoming(host), ours(host)) == ((OLD, False), [])


@pytest.mark.parametrize("make", [Grub, SystemdBoot])
def test_no_trial_without_a_hold_or_an_entry(host, make):
    make(host).install(NEW)
    before = host.state()
    with pytest.raises(Refusal, match="No kernel is held"):
        trial_boot.arm(NEW)
    with pytest.raises(Refusal, match=f"no entry that starts kernel {NEWER}"):
        trial_boot.hold(NEWER)
    assert host.state() == before


def test_the_held_entry_is_the_users_own_and_gives_way_to_grub_reboot(host):
    system = Grub(host, "Mine")
    host.write("/boot/grub/custom.cfg", OWN)
    trial_boot.hold(OLD)
    system.install(NEW)
    assert host.next_boot().options.endswith("mine")
    host.grubenv(next_entry="0")
    assert upcoming(host) == (NEW, False)


def test_the_host_still_boots_if_someone_removes_the_held_kernel(host):
    system = Grub(host)
    trial_boot.hold(OLD)
    system.install(NEW)
    system.remove(OLD)
    assert upcoming(host) == (NEW, False)


def test_a_default_that_a_script_sets_is_not_overwritten(host):
    system = Grub(host)
    host.write("/boot/grub/custom.cfg", f"{OWN}\nset default=Mine\n")
    settings = host.at("/etc/default/grub.d/50-site.cfg").read_text()
    trial_boot.hold(OLD)
    system.install(NEW)
    with pytest.raises(Refusal, match="boot_default_stuck"):
        trial_boot.accept(NEW)
    assert (upcoming(host), host.at("/etc/default/grub.d/50-site.cfg").read_text()) == ((NEW, False), settings)


def test_a_trial_on_ubuntus_cloud_images_has_an_initramfs(host):
    Grub(host)
    trial_boot.hold(OLD)
    host.write(f"/boot/vmlinuz-{NEW}")
    plain = f"linux /boot/vmlinuz-{NEW} ro panic=-1"
    entry = f'menuentry Ubuntu {{\nif [ "${{initrdfail}}" = 1 ]; then\n{body(NEW)}else\n{plain}\nfi\n}}\n'
    host.write("/boot/grub/grub.cfg", entry + CUSTOM)
    trial_boot.arm(NEW)
    assert (upcoming(host), host.next_boot().initrds) == ((NEW, True), [f"/boot/initrd.img-{NEW}"])


@pytest.mark.parametrize(
    ("kind", "sysfs", "words"),
    [
        ("ext4", {"dm/uuid": "LVM-abc"}, "LVM"),
        ("ext4", {"dm/uuid": "CRYPT-LUKS2-abc"}, "LUKS"),
        ("xfs", {"md/level": "raid1"}, "software RAID"),
        ("btrfs", {}, "btrfs"),
        ("zfs", {}, "zfs"),
    ],
)
def test_where_grub_cannot_write_to_boot_it_uses_the_esp(host, kind, sysfs, words):
    system, number = Grub(host), host.mount("/boot/grub", "vda3", kind, BOOT_UUID)
    for name, text in sysfs.items():
        host.write(f"/sys/dev/block/{number}/{name}", text)
    trial_boot.hold(OLD)
    system.install(NEW)
    trial_boot.arm(NEW)
    assert (upcoming(host), host.at("/boot/efi/baremetal-gpu.env").exists()) == ((NEW, True), True)
    trial_boot.disarm()
    host.write(f"/sys/dev/block/{host.mount('/boot/efi', 'md0', 'vfat')}/md/level", "raid1")
    assert f"/boot/grub, which is on {words}" in trial_boot.obstacle(OLD)


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("/boot/grub/grub.cfg", OWN, "does not let /boot/grub/custom.cfg"),
        ("/boot/grub/grub.cfg", f"{OWN}\n{CUSTOM}set default=0", "does not let /boot/grub/custom.cfg"),
        ("/boot/grub/grub.cfg.sig", "", "is signed"),
        ("/boot/grub/custom.cfg", "set default=2", '"UEFI Firmware Settings", is no Linux'),
        ("/boot/grub/custom.cfg", "set timeout=-1", "waits at its menu"),
    ],
)
def test_obstacles_of_grub(host, path, text, words):
    Grub(host)
    host.write(path, text)
    assert words in trial_boot.obstacle(OLD)


def test_obstacles_of_systemd_boot(host):
    SystemdBoot(host)
    host.write("/boot/efi/EFI/Linux/new.efi", pe_file(osrel=b"ID=a", cmdline=b"ro", linux=bz_image(NEW)))
    assert trial_boot.obstacle(NEW) == ""
    host.variable("SecureBoot", b"\1", efi.GLOBAL)
    assert "Under Secure Boot" in trial_boot.obstacle(NEW)
    host.mount(efi.FOLDER, "efivarfs", "efivarfs", mode="ro")
    assert "takes no writes" in trial_boot.obstacle(OLD)


def test_a_host_without_a_loader_has_an_obstacle_and_nothing_to_release(host):
    before = host.state()
    trial_boot.release()
    assert ("Neither GRUB" in trial_boot.obstacle(OLD), host.state()) == (True, before)


def test_later_entries_do_not_inherit_the_trials_options(host):
    SystemdBoot(host).install(NEW)
    host.write("/proc/cmdline", "initrd=\\debian\\initrd root=/dev/vda2 quiet\n")
    trial_boot.hold(OLD)
    trial_boot.arm(NEW)
    assert host.at("/etc/kernel/cmdline").read_text() == "root=/dev/vda2 quiet\n"
