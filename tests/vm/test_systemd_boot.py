"""The boot check's prediction, and the steps of a trial boot, against Debian's real systemd-boot."""

from functools import cache

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host import trial_boot
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders.trial import TRIAL_OPTIONS

from vm import images
from vm.loader_disk import FIRMWARE_MENU, OPTIONS, LoaderDisk, image, packaged

PROGRAMS = "/opt/systemd/usr/lib/systemd/boot/efi"


@cache
def unified(kernel, version):
    """Put a UKI together from systemd's stub, as ukify does."""
    script = f"""cd /tmp; printf 'ID=debian\\nVERSION_ID={version}\\n' >osrel; printf '{OPTIONS} uki' >cmdline
        cp /boot/vmlinuz-{kernel} linux; stub={PROGRAMS}/linuxx64.efi.stub
        at=$((0x$(objdump -p $stub | awk '/^ImageBase/ {{print $2}}') + 0x100000))
        for name in osrel cmdline linux; do
            set -- "$@" --add-section .$name=$name --change-section-vma .$name=$at; at=$((at + 0x10000))
        done
        objcopy "$@" $stub uki"""
    with image().scratch() as tree:
        tree.sh(script)
        return tree.read("/tmp/uki")


class SystemdDisk(LoaderDisk):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.a, self.b = images.kernels()
        self.install_loader(f"{PROGRAMS}/systemd-bootx64.efi.signed")
        self.configure("")
        # The loader sets these anew at each boot.
        self.variable("LoaderInfo", "systemd-boot 257")
        self.variable("LoaderEntries", "auto-reboot-to-firmware-setup")

    def fill(self, text):
        return text.format(a=self.a, b=self.b, short_a=self.a.partition("+")[0])

    def configure(self, text):
        self.write("/boot/efi/loader/loader.conf", self.fill(f"timeout 0\n{text}\n"))

    def add(self, kernel, name="", more="sort-key debian", uki=""):
        name = name or f"debian-{kernel}"
        if uki:
            self.write(f"/boot/efi/EFI/Linux/{name}.efi", unified(kernel, uki))
            return
        self.write(f"/boot/efi/debian/{kernel}/linux", packaged(f"/boot/vmlinuz-{kernel}"))
        self.write(f"/boot/efi/debian/{kernel}/initrd", "This is no archive, so the kernel finds no root and panics.")
        self.write(
            f"/boot/efi/loader/entries/{name}.conf",
            f"title Debian\nversion {kernel}\noptions {OPTIONS}\nlinux /debian/{kernel}/linux\n"
            f"initrd /debian/{kernel}/initrd\n{more}\n",
        )


def set_up(started="a", configured="", a=None, b=None, **variables):
    return started, configured, a or {}, b or {}, variables


SET_UPS = {
    "newest": set_up("b"),
    "pattern": set_up(configured="default debian-{short_a}*"),
    "pattern-that-matches-both": set_up("b", "default debian-*"),
    "pattern-with-a-class": set_up(configured="default [m-p]?d.conf", a={"name": "old"}),
    "id-in-capitals-and-quotes": set_up(configured='default "OLD.conf"', a={"name": "Old"}),
    "id-without-its-suffix": set_up("b", "default debian-{a}"),
    "variable-outranks-the-file": set_up(configured="default debian-{b}.conf", Default="debian-{a}.conf"),
    "variable-names-a-removed-entry": set_up(configured="default debian-{a}.conf", Default="removed.conf"),
    "one-shot": set_up(Default="debian-{b}.conf", OneShot="debian-{a}.conf"),
    "saved": set_up(configured="default @saved", LastBooted="debian-{a}.conf"),
    "saved-but-unused": set_up("b", LastBooted="debian-{a}.conf"),
    "version-outranks-the-name": set_up("b", a={"name": "z"}, b={"name": "a"}),
    "name-counts-without-sort-key": set_up(a={"name": "linux-10", "more": ""}, b={"name": "linux-9", "more": ""}),
    "entry-with-sort-key-comes-first": set_up(b={"more": ""}),
    "sort-keys-ascend": set_up(a={"more": "sort-key arch"}),
    "tries-left": set_up("b", b={"name": "new+2-1"}),
    "no-tries-left": set_up(b={"name": "new+0-3"}),
    "no-tries-left-but-named": set_up("b", "default new.conf", b={"name": "new+0-3"}),
    "kernel-gone": set_up(b={"more": "sort-key debian\nlinux /gone"}),
    "other-architecture": set_up(b={"more": "sort-key debian\narchitecture aa64"}),
    "two-lines-of-options": set_up("b", b={"more": "sort-key debian\noptions second=line"}),
    "firmware-settings": set_up(FIRMWARE_MENU, OneShot="auto-reboot-to-firmware-setup"),
    "ukis": set_up("b", a={"uki": "13"}, b={"uki": "13"}),
    "uki-of-a-later-system": set_up(a={"uki": "14"}, b={"uki": "13"}),
    "uki-before-an-entry-file": set_up(a={"uki": "13"}),
}


@pytest.mark.parametrize("name", SET_UPS)
def test_the_prediction_is_what_systemd_boot_boots(tmp_path, monkeypatch, name):
    started, configured, a, b, variables = SET_UPS[name]
    host = SystemdDisk(tmp_path, monkeypatch, secure_boot=name == "pattern")
    host.add(host.a, **a)
    host.add(host.b, **b)
    host.configure(configured)
    for variable, value in variables.items():
        host.variable(f"LoaderEntry{variable}", host.fill(value))
    assert host.check_boot().what == {"a": host.a, "b": host.b}.get(started, started)


@pytest.mark.parametrize(
    ("configured", "kind"), [("default @saved", {}), ("", {"uki": "13"})], ids=["saved-entry-file", "newest-uki"]
)
def test_a_trial_that_passes(tmp_path, monkeypatch, configured, kind):
    host = SystemdDisk(tmp_path, monkeypatch)
    host.add(host.a, **kind)
    host.configure(configured)
    assert trial_boot.obstacle(host.a) == ""
    trial_boot.hold(host.a)
    host.add(host.b, **kind)
    usual = host.check_boot()
    assert usual.what == host.a
    trial_boot.arm(host.b)
    assert host.check_boot() == (host.b, f"{usual.options} {TRIAL_OPTIONS}")
    assert host.next_boot().kernel == host.a
    trial_boot.accept(host.b)
    assert host.check_boot() == (host.b, usual.options)
    assert list(host.root.rglob("baremetal*")) + list(host.root.rglob("LoaderEntryDefault*")) == []


def test_a_kernel_that_panics_gives_way_to_the_old_one(tmp_path, monkeypatch):
    host = SystemdDisk(tmp_path, monkeypatch, secure_boot=True)
    host.add(host.a)
    trial_boot.hold(host.a)
    host.add(host.b)
    trial_boot.arm(host.b)
    assert [each.what for each in host.run(2)] == [host.b, host.a]
    assert "Kernel panic" in host.serial
