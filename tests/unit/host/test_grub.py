"""What GRUB will boot. tests/vm/test_grub.py holds the same code against the real GRUB."""

import shutil

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders import blscfg, efi, grub_files, grub_script
from boot_host import BOOT_UUID, NEW, OLD, ROOT_UUID, BootHost, bz_image
from grub_menus import ADVANCED, MACHINE_ID, add_bls, body, debian, enterprise, path_of
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

KNOWN_GOOD = f'menuentry "Known good" --id known-good {{\n{body(OLD)}}}\n'
EL_OLD, EL_NEW = "5.14.0-70.13.1.el9_0.x86_64", "5.14.0-503.14.1.el9_5.x86_64"


@pytest.fixture
def host(tmp_path, monkeypatch):
    return BootHost(tmp_path, monkeypatch).with_efi()


def sure(host):
    boot = host.next_boot()
    assert (boot.loader, boot.doubt, boot.not_linux) == ("GRUB", "", "")
    return boot


@pytest.mark.parametrize(
    ("default", "environment", "kernel"),
    [
        ("0", {}, NEW),
        ("1", {}, NEW),
        ("1>2", {}, OLD),
        ("1>9", {}, NEW),
        ("9", {}, NEW),
        (path_of(OLD), {}, OLD),
        (f"Advanced options>Debian, with Linux {OLD}", {}, OLD),
        (f"Debian, with Linux {OLD}", {}, NEW),
        ("known-good", {}, OLD),
        ("Known good", {}, OLD),
        ("3 is a number", {}, OLD),
        ("saved", {}, NEW),
        ("saved", {"saved_entry": path_of(OLD)}, OLD),
        ("saved", {"saved_entry": f"{ADVANCED}>removed"}, NEW),
        ("0", {"saved_entry": path_of(OLD)}, NEW),
        ("0", {"next_entry": "1>2"}, OLD),
        ("1>2", {"next_entry": ""}, OLD),
    ],
)
def test_the_default(host, default, environment, kernel):
    debian(host, [NEW, OLD], default, KNOWN_GOOD)
    host.grubenv(**environment)
    boot = sure(host)
    assert (boot.kernel, boot.image, boot.initrds) == (
        kernel,
        f"/boot/vmlinuz-{kernel}",
        [f"/boot/initrd.img-{kernel}"],
    )
    assert boot.options == f"root=UUID={ROOT_UUID} ro quiet"


@pytest.mark.parametrize(
    "script",
    [
        f"{KNOWN_GOOD}set default=known-good",
        "source $prefix/more.cfg",
        f"menuentry 'a>b' {{\n{body(OLD)}}}\ndefault='a>>b'",
        f'if [ "$default" = 0 -a ! -z "$prefix" -o -f /none ]; then default=\'{path_of(OLD)}\'; fi;',
        "function pin { set default=$1; return; set default=0; }\npin '1>2'",
        f"{KNOWN_GOOD}menuentry gone {{ linux /boot/vmlinuz-1.0; }}\nset default=gone; set fallback='4 3'",
        "menuentry other { configfile $prefix/more.cfg; }\nset default=other",
        "menuentry link { linux /vmlinuz.old ro; }\nset default=link",
        "menuentry renamed { linux /boot/known-good ro; }\nset default=renamed",
        "if hwmatch $prefix/gfxblacklist.txt 3; then set mode=keep; else set mode=text; fi\nset default='1>2'",
    ],
)
def test_an_administrators_own_script(host, script):
    debian(host, [NEW, OLD])
    host.write("/boot/grub/custom.cfg", script)
    host.write("/boot/grub/more.cfg", f"{KNOWN_GOOD}set default=known-good")
    host.write("/boot/known-good", bz_image(OLD))
    host.at("/vmlinuz.old").symlink_to(f"boot/vmlinuz-{OLD}")
    assert sure(host).kernel == OLD


@pytest.mark.parametrize(
    ("default", "title"),
    [("2", "UEFI Firmware Settings"), ("Windows", "Windows"), ("Other", "Other"), ("Memory", "Memory")],
)
def test_a_default_that_is_not_this_hosts_linux(host, default, title):
    host.attach("vdb1", "feed")
    host.write("/boot/memtest86+x64.efi")
    extra = (
        "menuentry Windows { chainloader /EFI/Microsoft/Boot/bootmgfw.efi; }\n"
        f"menuentry Other {{\n{body(OLD, uuid='feed')}}}\nmenuentry Memory {{ linux /boot/memtest86+x64.efi; }}"
    )
    debian(host, [NEW, OLD], default, extra)
    assert (host.next_boot().not_linux, host.next_boot().kernel) == (title, "0.0-running")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("if cmostest 0:1; then set default='1>2'; fi", 'depends on "cmostest 0:1"'),
        ("cpuid -l\nif [ $? = 0 ]; then set default='1>2'; fi", "depends on"),
        ("smbios --type 1 --get-string 5 --set default", "only GRUB can read"),
        ("for file in /boot/*.cfg; do source $file; done", "`for` loop"),
        ("set timeout=-1", "waits at its menu"),
        ("set superusers=root", 'password before it starts "Debian"'),
        ("menuentry broken {", "in /boot/grub/custom.cfg, it ends inside a block"),
        ("source $prefix/custom.cfg", "without end"),
        ("menuentry odd { linux /boot/odd; }; set default=odd", "/boot/odd"),
    ],
)
def test_what_cannot_be_known_is_said(host, script, words):
    debian(host, [NEW, OLD])
    host.write("/boot/odd")
    host.write("/boot/grub/custom.cfg", script)
    assert words in host.next_boot().doubt
    assert host.next_boot().kernel == NEW


def test_an_entry_whose_kernel_is_gone_names_the_missing_file(host):
    debian(host, [NEW, OLD], path_of(OLD))
    host.at(f"/boot/vmlinuz-{OLD}").unlink()
    assert sure(host).image == f"/boot/vmlinuz-{OLD}"


@pytest.mark.parametrize(
    ("mount", "where"),
    [
        (("/boot", "vda3", "ext4", BOOT_UUID), {"folder": "", "uuid": BOOT_UUID}),
        (("/", "vda4", "btrfs", BOOT_UUID, "/@"), {"folder": "/@/boot", "uuid": BOOT_UUID}),
        (("/boot", "vda4", "btrfs", BOOT_UUID, "/start"), {"folder": "/start", "uuid": BOOT_UUID}),
        (("/boot", "bpool", "zfs"), {"folder": "/BOOT/ubuntu_k3x9@", "uuid": "8c1f0a77d2e94b10"}),
    ],
)
def test_paths_are_those_of_the_running_host(host, mount, where):
    host.mount(*mount)
    debian(host, [NEW], **where)
    assert (sure(host).image, sure(host).initrds) == (f"/boot/vmlinuz-{NEW}", [f"/boot/initrd.img-{NEW}"])


def test_a_link_to_a_twin_of_the_mounted_device_is_not_another_system(host):
    debian(host, [NEW])
    host.attach("sdb2", ROOT_UUID)
    host.write(f"/run/udev/data/b{host.mount('/', 'dm-1', 'ext4')}", f"E:ID_FS_UUID={ROOT_UUID}\n")
    assert sure(host).image == f"/boot/vmlinuz-{NEW}"


@pytest.mark.parametrize(
    ("saved", "kernel"),
    [
        ("", EL_NEW),
        (f"{MACHINE_ID}-{EL_OLD}", EL_OLD),
        (f"Rocky Linux ({EL_OLD}) 9.5 (Blue Onyx)", EL_OLD),
        ("1", EL_OLD),
        (f"{MACHINE_ID}-removed", EL_NEW),
        ("2", f"0-rescue-{MACHINE_ID}"),
    ],
)
def test_boot_loader_specification_entries(host, saved, kernel):
    enterprise(host, [EL_OLD, EL_NEW])
    host.write(f"/boot/vmlinuz-0-rescue-{MACHINE_ID}", bz_image("0.0-rescue"))
    host.grubenv("/boot/grub2/grubenv", saved_entry=saved, kernelopts="root=/dev/sda1 ro", tuned_params="skew_tick=1")
    boot = sure(host)
    assert (boot.image, boot.initrds) == (f"/boot/vmlinuz-{kernel}", [f"/boot/initramfs-{kernel}.img"])
    assert boot.options == "root=/dev/sda1 ro crashkernel=1G-4G:192M skew_tick=1"


def test_entries_from_before_the_machine_id_changed_can_come_first(host):
    enterprise(host, [EL_NEW])
    add_bls(host, EL_OLD)
    entry = host.at(f"/boot/loader/entries/{MACHINE_ID}-{EL_OLD}.conf")
    entry.rename(entry.with_name(f"9a{MACHINE_ID[2:]}-{EL_OLD}.conf"))
    assert sure(host).kernel == EL_OLD


def test_el_8_keeps_its_menu_on_the_esp(host):
    enterprise(host, [EL_OLD, EL_NEW], "/boot/efi/EFI/rocky")
    host.grubenv("/boot/efi/EFI/rocky/grubenv", saved_entry=f"{MACHINE_ID}-{EL_OLD}")
    assert sure(host).kernel == EL_OLD


SHIM = ("Debian", "/EFI/debian/shimx64.efi", "")
NETWORK = ("PXE IPv4", "", "")
REFIND = ("rEFInd", "/EFI/refind/refind_x64.efi", "")
SYSTEMD = ("Linux Boot Manager", "/EFI/systemd/systemd-bootx64.efi", "")
SYSTEMD_BY_SHIM = ("Debian", "/EFI/debian/shimx64.efi", "\\EFI\\systemd\\systemd-bootx64.efi ")


@pytest.fixture
def both_loaders(host):
    debian(host, [NEW, OLD])
    stub = f"search.fs_uuid {ROOT_UUID} root hd0,gpt2\nset prefix=($root)'/boot/grub'\nconfigfile $prefix/grub.cfg\n"
    host.write("/boot/efi/EFI/debian/grub.cfg", stub)
    host.write("/boot/efi/loader/entries/old.conf", "linux /old")
    for file in (SHIM[1], REFIND[1], SYSTEMD[1], "/old"):
        host.write(f"/boot/efi{file}", bz_image(OLD) * (file == "/old"))
    return host


@pytest.mark.parametrize(
    ("options", "current", "once", "info", "loader", "doubt"),
    [
        ([SHIM, SYSTEMD], 0, None, "GRUB 2.12", "GRUB", ""),
        ([SHIM, SYSTEMD], 1, None, "systemd-boot 257", "GRUB", ""),
        ([SYSTEMD, SHIM], 1, None, "", "systemd-boot", ""),
        ([SYSTEMD_BY_SHIM, SHIM], 1, None, "", "systemd-boot", ""),
        ([SHIM], 0, None, "systemd-boot 257", "systemd-boot", ""),
        ([NETWORK, SHIM], 1, None, "", "GRUB", ""),
        ([NETWORK, SHIM], 0, None, "", "GRUB", ""),
        ([("Gone", "/EFI/gone/x.efi", ""), SHIM], 1, None, "", "GRUB", ""),
        ([SHIM, NETWORK], 0, 1, "", "GRUB", '"PXE IPv4" next'),
        ([REFIND, SHIM], 0, None, "", "GRUB", '"rEFInd" next'),
    ],
)
def test_which_loader_the_firmware_starts(both_loaders, options, current, once, info, loader, doubt):
    both_loaders.firmware(options, current, range(len(options)), once)
    both_loaders.variable("LoaderInfo", info)
    boot = both_loaders.next_boot()
    assert (boot.loader, boot.kernel) == (loader, NEW if loader == "GRUB" else OLD)
    assert doubt in boot.doubt
    assert bool(doubt) == bool(boot.doubt)


def test_systemd_boot_can_hand_over_to_grub(both_loaders):
    both_loaders.variable("LoaderInfo", "systemd-boot 257")
    both_loaders.write("/boot/efi/loader/entries/z.conf", f"title GRUB\nefi {SHIM[1]}")
    assert sure(both_loaders).kernel == NEW


def test_the_grub_of_another_installation_is_a_doubt(both_loaders):
    both_loaders.firmware([SHIM], 0, [0])
    both_loaders.attach("vdb1", ROOT_UUID)
    assert "not this host's" in both_loaders.next_boot().doubt


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [("/sys/kernel/kexec_loaded", "1\n", "kexec"), ("/proc/cmdline", "vmlinuz initrd=initrd.img ro", "another loader")],
)
def test_a_menu_that_may_not_be_used_is_a_doubt(host, path, text, words):
    debian(host, [NEW])
    host.write(path, text)
    assert words in host.next_boot().doubt


def test_without_a_loader_the_newest_kernel_is_a_guess(host):
    assert host.next_boot().kernel == "0.0-running"
    for kernel in (OLD, NEW, "0-rescue-99"):
        host.write(f"/boot/vmlinuz-{kernel}")
    boot = host.next_boot()
    assert (boot.kernel, boot.loader, boot.initrds, "Neither GRUB" in boot.doubt) == (NEW, "", None, True)


@pytest.mark.parametrize(
    ("case", "kernel"), [("grub-pinned-by-id", "6.8.0-1008-aws"), ("grub-index-past-the-menu", "6.14.0-1012-aws")]
)
def test_menus_of_ubuntus_cloud_images(host, shared_data, case, kernel):
    shutil.copytree(next(shared_data.glob(f"cases/*/{case}/root")), host.root, dirs_exist_ok=True)
    assert (sure(host).image, sure(host).initrds) == (f"/boot/vmlinuz-{kernel}", [])


PIECES = (
    "if then elif else fi for while do done function menuentry submenu { } ; \n \n \n [ ] ! -a -o ( ) -f = -gt $a "
    '"$a" \' " \\ # a=1 set default=1 --id --set --set= search search.fs_uuid load_env -f source configfile return '
    "linux initrd chainloader boot blscfg read $prefix/custom.cfg $prefix / /boot () (a) a 1 $? \0"
).split(" ")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_script_gives_a_kernel_and_no_exception(host, pieces):
    debian(host, [NEW, OLD])
    host.write("/boot/grub/custom.cfg", " ".join(pieces))
    assert host.next_boot().kernel


@given(st.lists(st.text(), min_size=1, max_size=4))
@example(["it's", "$a", "\\", ""])
def test_quoted_words_come_back_as_they_were(words):
    [statement] = grub_script.parse(" ".join(map(grub_script.quoted, words)))
    assert [each for word in statement.words for each in grub_script.expand(word, {"a": "x"})] == words


def test_only_variables_outside_quotes_are_split_or_vanish():
    [statement] = grub_script.parse('x$two"y" "$two" $none "$none" \\$two "\\$two" a\\\nb # note')
    words = [each for word in statement.words for each in grub_script.expand(word, {"two": "1  2"})]
    assert words == ["x1", "2y", "1  2", "", "$two", "$two", "ab"]


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), st.text(), max_size=5))
def test_an_environment_block_keeps_its_values_and_its_size(values):
    block = grub_files.environment_block(values)
    assert (grub_files.parse_environment(block), len(block.encode()) % 1024) == (values, 0)


@given(st.binary(max_size=80))
def test_any_boot_option_can_be_read(data):
    assert (efi.parse_option(data) is None) == (len(data) < 8)


def test_entries_are_ordered_as_rpm_orders_versions():
    releases = ["0-rescue", "5.14.0-70.el9~debug", "5.14.0-70.el9", "5.14.0-70.el9+debug", "5.14.0-70.13.el9"]
    names = [f"{MACHINE_ID}-{each}" for each in (*releases, "5.14.0-503.el9", "6.1-1")]
    orders = [blscfg.compare(one, other) for one in names for other in names]
    assert orders == [(one > other) - (one < other) for one in range(7) for other in range(7)]
