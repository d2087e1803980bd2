"""A trial boot from inside a whole guest, whose mounts, EFI variables and kernel-install are real."""

import json

from ansible_collections.baremetal.gpu.plugins.module_utils.host.loaders.trial import TRIAL_OPTIONS

from vm import guest, images

PRODUCT = "/opt/product"
PREPARE = f"mkdir {PRODUCT}; cp -r /mnt/plugins/module_utils {PRODUCT}; python3 -m compileall -q {PRODUCT}"
MOUNT = "mountpoint -q /boot/efi || mount /boot/efi"


def call(host, *expressions):
    """Return the value of each."""
    program = (
        f"import json; from module_utils.host import boot, trial_boot; print(json.dumps([{', '.join(expressions)}]))"
    )
    return json.loads(host.sh(f"{MOUNT}; cd {PRODUCT}; python3", program.encode()))


def test_from_grub_to_systemd_boot_and_through_a_trial():
    a, b = images.kernels()
    image = images.with_kernel_b(images.plain()).extend(
        "systemd-boot", "apt-get install --yes --no-install-recommends systemd-boot"
    )
    upcoming = "vars(boot.next_boot(''))"
    with image.scratch() as tree:
        tree.sh(PREPARE)
        with guest.booted(tree, secure_boot=False) as host:
            boot, obstacle = call(host, upcoming, f"trial_boot.obstacle('{b}')")
            assert (boot["loader"], boot["kernel"], boot["doubt"], obstacle) == ("GRUB", host.kernel(), "", "")
            assert host.sh("cat /proc/cmdline") == f"BOOT_IMAGE={boot['image']} {boot['options']}"

            host.sh(f"bootctl install; kernel-install add {a} /boot/vmlinuz-{a}")
            boot, *_ = call(host, upcoming, f"trial_boot.hold('{a}')")
            assert (boot["loader"], boot["kernel"], boot["doubt"]) == ("systemd-boot", a, "")
            host.sh(f"kernel-install add {b} /boot/vmlinuz-{b}")
            held, _, armed = call(host, upcoming, f"trial_boot.arm('{b}')", upcoming)
            assert (held["kernel"], armed["kernel"]) == (a, b)
            assert host.succeeds(f"test -f {' -a -f '.join(armed['initrds'])}")

            host.reboot()
            assert (host.kernel(), host.sh("cat /proc/cmdline").endswith(armed["options"])) == (b, True)
            assert TRIAL_OPTIONS in armed["options"]
            held, _ = call(host, upcoming, f"trial_boot.accept('{b}')")
            host.sh(f"kernel-install add {b} /boot/vmlinuz-{b}")
            [accepted] = call(host, upcoming)
            assert (held["kernel"], accepted["kernel"], "panic" in accepted["options"]) == (a, b, False)
            listed = json.loads(host.sh("bootctl list --json=short"))
            assert [each["version"] for each in listed if each.get("isDefault")] == [b]
            assert (
                host.sh("find /boot /sys/firmware/efi/efivars -name 'baremetal*' -o -name 'LoaderEntryDefault*'") == ""
            )
