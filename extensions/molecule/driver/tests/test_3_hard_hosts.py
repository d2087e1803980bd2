"""Hosts with a history, and changes that are interrupted."""

from concurrent.futures import ThreadPoolExecutor

from lab.guest.packages.parts import KERNEL
from lab.shell import wait_for

BY_HAND = (
    f"apt-get update; apt-get -y install linux-headers-{KERNEL} nvidia-headless-580-server-open nvidia-utils-580-server"
)
SLOW_DPKG = {"/etc/dpkg/dpkg.cfg.d/slow": "pre-invoke=touch /tmp/in-transaction; sleep 2\n"}


def test_the_right_driver_is_adopted_under_a_job_and_left_by_uninstall(new_host, controller):
    host = new_host(nouveau=False)
    host.sh(f"{BY_HAND}; modprobe nvidia")
    job, before = host.start_job(), (host.packages("nvidia(?!-container)"), host.boot_id(), host.log_count("Reloading"))
    ansible = controller(host, nvidia_driver_version="580")
    run = ansible.playbook("site.yml")
    assert (run.status, run.row(host)[2]) == (0, "580.173.02")
    assert (host.packages("nvidia(?!-container)"), host.boot_id(), host.log_count("Reloading")) == before
    assert (set(host.sh("apt-mark showhold").split()), host.succeeds(f"kill -0 {job}")) == (set(before[0]), True)
    host.stop_job()
    assert ansible.playbook("uninstall.yml").status == 0
    assert (host.packages(), host.sh("apt-mark showhold"), host.loaded_driver()) == (before[0], "", "580.173.02")


def test_an_adopted_driver_with_no_way_back_changes_source_only_on_request(new_host, controller):
    host = new_host(nouveau=False)
    host.sh(f"{BY_HAND}; modprobe nvidia; sed -i /ubuntu/d /etc/apt/sources.list")
    ansible = controller(host, nvidia_driver_version="580", nvidia_driver_source="nvidia")
    assert "rollback_unavailable" in ansible.playbook("rollout.yml").codes
    assert ansible.playbook("rollout.yml", nvidia_driver_require_rollback=False).status == 0
    assert set(host.packages("nvidia(?!-container)").values()) == {"580.173.02-1ubuntu1"}


def test_a_runfile_driver_is_replaced_only_when_asked_and_in_maintenance(new_host, controller):
    host = new_host()
    uninstaller = '#!/bin/sh\ntest "$1" = --silent && rm /usr/bin/nvidia-smi /usr/bin/nvidia-uninstall\n'
    host.write({"/usr/bin/nvidia-uninstall": uninstaller, "/usr/bin/nvidia-smi": "#!/bin/sh\nexit 9\n"})
    ansible = controller(host, nvidia_driver_version="580")
    assert ansible.playbook("rollout.yml").codes == {"driver_runfile"}
    assert "change_staged" in ansible.playbook("site.yml", nvidia_driver_replace_runfile=True).codes
    assert host.succeeds("test -e /usr/bin/nvidia-uninstall")
    assert ansible.playbook("rollout.yml", nvidia_driver_replace_runfile=True).status == 0
    assert host.succeeds("nvidia-smi; test ! -e /usr/bin/nvidia-uninstall")


def test_no_reboot_without_a_boot_check(lab, new_host, controller):
    host = new_host()
    ansible, boot = controller(host), host.boot_id()

    def codes(module, **options):
        return [each["code"] for each in ansible.module(host, module, **options).get("findings", [])]

    host.set_faults(secure_boot="")
    assert codes("nvidia_driver", version=580, **lab.driver_options()) == ["module_rejected"]
    assert (host.packages(), host.sh("ls /etc/modprobe.d | grep baremetal || true")) == ({}, "")
    host.set_faults(secure_boot="", key_enrolled="")
    assert codes("nvidia_driver", version=580, **lab.driver_options()) == []

    image, settings = f"/boot/initrd.img-{KERNEL}", "/etc/modprobe.d/baremetal-gpu.conf"
    host.write({"/etc/initramfs-tools/modules": "nvidia\n"})
    host.sh(f"cp {settings} /root/settings")
    spoilers = {
        "module_missing": "touch /boot/vmlinuz-99.1.0",
        "initramfs_stale": f"echo options nvidia NVreg_EnableGpuFirmware=0 >>{settings}",
        "gpu_claimed": f"rm {settings}; update-initramfs -u; cp /root/settings {settings}",
        "next_boot_broken": f"truncate --size=-200 {image}",
    }
    for code, spoiler in spoilers.items():
        host.sh(spoiler)
        assert codes("node_reboot") == [code]
        host.sh(f"rm -f /boot/vmlinuz-99.1.0; cp /root/settings {settings}; update-initramfs -u")
    assert host.boot_id() == boot


def test_a_full_disk_is_named_first(lab, new_host, controller):
    host = new_host()
    host.sh("mount -t tmpfs -o size=8m none /boot")
    result = controller(host).module(host, "nvidia_driver", **lab.driver_options())
    assert (result["findings"][0]["code"], "/boot need" in result["msg"], host.packages()) == ("disk_full", True, {})


def test_a_held_lock_is_waited_for_and_an_interrupted_dpkg_is_recovered(lab, new_host, controller):
    host = new_host(nouveau=False)
    host.sh(
        "apt-get update; cd /tmp; apt-get download bystander; dpkg --unpack bystander*.deb; "
        "touch /var/lib/dpkg/updates/0000"
    )
    assert not host.succeeds("apt-get -y install infiniband-diags")
    hold = "import fcntl, time; fcntl.lockf(f := open('/var/lib/dpkg/lock-frontend', 'w'), 2); time.sleep(8)"
    host.sh(f'systemd-run python3 -c "{hold}"')
    result = controller(host).module(host, "nvidia_driver", version=580, **lab.driver_options())
    assert (result["failed"], host.packages("bystander")) == (False, {"bystander": "2"})
    assert host.succeeds("grep -i 'lock' /var/log/baremetal-gpu.log")


def test_a_connection_lost_in_mid_transaction_harms_nothing(new_host, controller):
    host = new_host(nouveau=False)
    assert controller(host, nvidia_driver_version="570.172.08").playbook("site.yml").status == 0
    host.write(SLOW_DPKG)
    with ThreadPoolExecutor() as pool:
        rollout = pool.submit(controller(host, nvidia_driver_version="580").playbook, "rollout.yml")
        wait_for("the transaction", lambda: host.succeeds("test -e /tmp/in-transaction"))
        host.sh("pkill -KILL sshd-session; rm /etc/dpkg/dpkg.cfg.d/slow")
    assert (rollout.result().status, host.loaded_driver(), host.sh("dpkg --audit")) == (0, "580.173.02", "")
    assert host.sh("grep -c 'Unpacking nvidia-dkms-580-open' /var/log/baremetal-gpu.log") == "1"
