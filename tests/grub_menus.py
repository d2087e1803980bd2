"""Menus in the shapes that grub-mkconfig gives them. tests/vm/test_grub.py uses the real program's."""

from boot_host import BOOT_UUID, ROOT_UUID

# After util/grub.d/00_header.in.
HEADER = """\
### BEGIN /etc/grub.d/00_header ###
if [ -s $prefix/grubenv ]; then
  set have_grubenv=true
  load_env
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
   set next_entry=
   save_env next_entry
   set boot_once=true
else
   set default="%s"
fi
if [ x"${feature_menuentry_id}" = xy ]; then
  menuentry_id_option="--id"
else
  menuentry_id_option=""
fi
export menuentry_id_option
function load_video {
  insmod all_video
}
if loadfont unicode ; then set gfxmode=auto; fi
set timeout=5
"""
# After 30_uefi-firmware.in and 41_custom.in.
FIRMWARE = """\
if [ "$grub_platform" = "efi" ]; then
	fwsetup --is-supported
	if [ "$?" = 0 ]; then
		menuentry 'UEFI Firmware Settings' $menuentry_id_option 'uefi-firmware' {
			fwsetup
		}
	fi
fi
"""
CUSTOM = """\
if [ -f  ${config_directory}/custom.cfg ]; then
  source ${config_directory}/custom.cfg
elif [ -z "${config_directory}" -a -f  $prefix/custom.cfg ]; then
  source $prefix/custom.cfg
fi
"""
ADVANCED = f"gnulinux-advanced-{ROOT_UUID}"


def path_of(kernel):
    return f"{ADVANCED}>gnulinux-{kernel}-advanced-{ROOT_UUID}"


def body(kernel, options="quiet", folder="/boot", uuid=ROOT_UUID):
    return (
        f"\tload_video\n\tset root='hd0,gpt2'\n"
        f"\tsearch --no-floppy --fs-uuid --set=root --hint-efi=hd0,gpt2  {uuid}\n"
        f"\tlinux\t{folder}/vmlinuz-{kernel} root=UUID={ROOT_UUID} ro {options}\n"
        f"\tinitrd\t{folder}/initrd.img-{kernel}\n"
    )


def debian(host, kernels, default="0", extra="", **where):
    """Install the kernels, of which the newest comes first, as 10_linux lists them."""

    def entry(title, name, kernel, options):
        heading = f"menuentry '{title}' --class gnu-linux $menuentry_id_option 'gnulinux-{name}-{ROOT_UUID}'"
        return f"{heading} {{\n{body(kernel, options, **where)}}}\n"

    text = HEADER % default.replace("saved", "${saved_entry}") + entry("Debian", "simple", kernels[0], "quiet")
    text += f"submenu 'Advanced options' $menuentry_id_option '{ADVANCED}' {{\n"
    for kernel in kernels:
        host.write(f"/boot/vmlinuz-{kernel}")
        text += entry(f"Debian, with Linux {kernel}", f"{kernel}-advanced", kernel, "quiet")
        text += entry(f"Debian, with Linux {kernel} (recovery mode)", f"{kernel}-recovery", kernel, "single")
    host.write("/boot/grub/grub.cfg", f"{text}}}\n{FIRMWARE}{extra}\n{CUSTOM}")


MACHINE_ID = "3f2a9c0d5e6b47a1b8c9d0e1f2a3b4c5"


def enterprise(host, kernels, folder="/boot/grub2"):
    """After 10_linux.in on the rhel-9-main branch of rhboot/grub2, with a /boot of its own."""
    host.mount("/boot", "vda3", "xfs", BOOT_UUID)
    menu = (
        f"search --no-floppy --fs-uuid --set=root {BOOT_UUID}\n"
        'if [ -z "${kernelopts}" ]; then\n  set kernelopts="root=/dev/mapper/rl-root ro"\nfi\n'
        "insmod blscfg\nblscfg\n"
        'if [ -n "${boot_counter}" -a "${boot_success}" = "0" ]; then set default=1; fi\n'
    )
    host.write(f"{folder}/grub.cfg", HEADER % "${saved_entry}" + menu + FIRMWARE + CUSTOM)
    for kernel in (f"0-rescue-{MACHINE_ID}", *kernels):
        add_bls(host, kernel)


def add_bls(host, kernel, options="$kernelopts crashkernel=1G-4G:192M"):
    """After 20-grub.install in Fedora's grub2 package, and tuned's 92-tuned.install."""
    host.write(f"/boot/vmlinuz-{kernel}")
    host.write(
        f"/boot/loader/entries/{MACHINE_ID}-{kernel.removesuffix(f'-{MACHINE_ID}')}.conf",
        f"title Rocky Linux ({kernel}) 9.5 (Blue Onyx)\nversion {kernel}\nlinux /vmlinuz-{kernel}\n"
        f"initrd /initramfs-{kernel}.img $tuned_initrd\noptions {options} $tuned_params\n"
        "grub_users $grub_users\ngrub_arg --unrestricted\ngrub_class rocky\n",
    )
