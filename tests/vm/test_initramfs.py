"""The verdict on images that real initramfs-tools and real dracut build, against what a real kernel does with them."""

import pytest

from vm import disk, guest, images, qemu, verdicts
from vm.images import NEW_DRIVER, OLD_DRIVER

IMAGE = "/boot/initrd.img-$(uname -r)"
MODULE = "/lib/modules/$(uname -r)/updates/dkms/nvidia.ko.xz"
OURS, OPTION = "/etc/modprobe.d/baremetal-gpu.conf", "NVreg_EnableGpuFirmware=0"
WITH_NVIDIA = "echo nvidia >>/etc/initramfs-tools/modules"
# Generic, as on Debian by default. Plymouth would bring nouveau in.
DRACUT = """
mkdir /etc/dracut.conf.d
echo 'hostonly=no; compress="zstd -1"; add_drivers+=" nvidia nouveau virtio_pci virtio_blk ext4 crc32c_generic "' \
    >/etc/dracut.conf.d/lab.conf
mv /etc/modprobe.d/by-hand.conf /usr/lib/modprobe.d/nvidia.conf
apt-get install --yes dracut
"""
NO_UPDATES = "echo update_initramfs=no >>/etc/initramfs-tools/update-initramfs.conf"
CUT = f"truncate --size=$(($(stat -c %s {IMAGE}) / 2)) {IMAGE}"


@pytest.fixture(scope="module")
def with_driver():
    return images.with_driver(images.gpu_host())


@pytest.fixture
def tree(with_driver):
    with with_driver.scratch() as scratch:
        verdicts.install(scratch)
        yield scratch


def parameter(host):
    return host.sh("cat /sys/module/nvidia/parameters/NVreg_EnableGpuFirmware")


@pytest.mark.parametrize(
    "spoil", [f"rm {IMAGE}", CUT, f"rm {IMAGE}; update-grub"], ids=["missing", "cut short", "not in the menu"]
)
def test_a_host_that_would_not_come_back_is_refused(tree, tmp_path, spoil):
    assert verdicts.of(tree)["code"] is None
    refusal = verdicts.of(tree, spoil)
    assert refusal["code"] == "next_boot_broken"
    with qemu.running(disk.make(tree, tmp_path / "disk"), qemu.make_variables(tmp_path / "variables")) as machine:
        machine.wait_for("Kernel panic|Dropping to a shell", 600)
    assert verdicts.of(tree, f"{verdicts.commands_in(refusal)[0]}; update-grub")["code"] is None


@pytest.mark.parametrize("spoil", [f"rm {IMAGE}", f"{CUT}; {NO_UPDATES}"], ids=["missing", "updates switched off"])
def test_a_rebuild_reaches_an_image_that_update_initramfs_would_skip(tree, spoil):
    assert verdicts.of(tree, spoil, "configure")["code"] is None
    assert verdicts.of(tree)["code"] is None


def test_what_initramfs_tools_puts_in_the_image(tree):
    rebuild = "update-initramfs -u"
    cases = {
        f"{WITH_NVIDIA}; {rebuild}; touch -d 2001-01-01 {IMAGE}": None,
        f"echo options nvidia {OPTION} >{OURS}": "initramfs_stale",
        f"echo COMPRESS=gzip >>/etc/initramfs-tools/conf.d/lab; {rebuild}": None,
        f"mv /etc/modprobe.d/by-hand.conf /root; {rebuild}; ln -s /root/by-hand.conf /etc/modprobe.d": "gpu_claimed",
        rebuild: None,
        f"echo nouveau >>/etc/initramfs-tools/modules; {rebuild}": "gpu_claimed",
    }
    answers = verdicts.of_cases(tree, {script: script for script in cases})
    assert {script: each["code"] for script, each in answers.items()} == cases


def test_an_old_module_in_a_new_image_is_the_one_that_loads(tree):
    tree.sh(
        f"cd /root; mv {MODULE} .; cp /usr/lib/lab/modules/$(uname -r)/{OLD_DRIVER}/nvidia.ko old.ko\n"
        "/lib/modules/$(uname -r)/build/scripts/sign-file sha256 /var/lib/dkms/mok.key /var/lib/dkms/mok.pub old.ko\n"
        f"xz --check=crc32 --lzma2=dict=1MiB <old.ko >{MODULE}; {WITH_NVIDIA}; update-initramfs -u\n"
        f"mv nvidia.ko.xz {MODULE}; touch -d tomorrow {IMAGE}"
    )
    with guest.booted(tree) as host:
        refusal = verdicts.of(host)
        assert (refusal["code"], host.loaded_driver()) == ("initramfs_stale", OLD_DRIVER)
    assert verdicts.of(tree, verdicts.commands_in(refusal)[0])["code"] is None


def test_a_generic_dracut_image_gets_the_modules_options(with_driver):
    with with_driver.extend("dracut", DRACUT).scratch() as tree:
        verdicts.install(tree)
        listing = tree.sh(f"echo blacklist nouveau >{OURS}; dracut --force --regenerate-all; lsinitrd {IMAGE}")
        assert ("/nouveau.ko" in listing, "/nvidia.ko" in listing, OURS[1:] in listing) == (True, True, False)
        assert verdicts.of(tree)["code"] is None, "NVIDIA's own file blocks nouveau"

        tree.sh(f"cp {IMAGE} /root/without")
        assert verdicts.of(tree, question="configure", module_options=OPTION)["code"] is None
        tree.sh(f"mv {IMAGE} /root/with; mv /root/without {IMAGE}")
        with guest.booted(tree) as host:
            assert (verdicts.of(host)["code"], host.bound_driver(), parameter(host)) == (
                "initramfs_stale",
                "nvidia",
                "1",
            )
            assert verdicts.of(host, f"mv /root/with {IMAGE}")["code"] is None
            host.reboot()
            assert (host.loaded_driver(), host.bound_driver(), parameter(host)) == (NEW_DRIVER, "nvidia", "0")
