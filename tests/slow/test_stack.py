"""Repository entries, the toolkit and the units, with the real apt, dnf and systemd."""

import json

import pytest
from lab.engine import docker
from lab.guest.packages.parts import KERNEL

SPEC = "/run/cdi/nvidia.yaml"
KUBELET = "[Service]\nExecStart=/bin/sleep inf\n[Install]\nWantedBy=multi-user.target\n"


def driver(lab, ansible, host, **options):
    result = ansible.module(host, "nvidia_driver", **lab.driver_options(), **options)
    assert not result["failed"]
    return result


def toolkit(lab, ansible, host, **options):
    mirror = {"repository": f"{lab.mirror_url}/libnvidia-container", "key_fingerprint": lab.fingerprint}
    result = ansible.module(host, "nvidia_toolkit", **mirror, **options)
    assert not result["failed"]
    return result


def offer(lab, path, packages):
    made = f"[mirror.Package(*each) for each in {json.dumps(packages)}]"
    script = f"from guest import mirror; mirror.add({path!r}, {made})"
    docker("exec", "--workdir=/usr/lib/lab", lab.mirror, "python3", "-Bc", script)


def test_apt_with_nvidias_instructions_afterwards(lab, new_host, controller):
    offer(lab, "cuda/ubuntu2404/x86_64", [["bystander", "3"], ["cuda-toolkit", "13"]])
    host = new_host(nouveau=False, with_containerd=False)
    ansible = controller(host)
    driver(lab, ansible, host, version="580")
    toolkit(lab, ansible, host)
    host.sh("apt-get -y install bystander=1; apt-get -y full-upgrade")
    assert host.packages("bystander") == {"bystander": "2"}

    signed = "deb [signed-by=/etc/apt/keyrings/distribution.asc]"
    theirs = {
        "cuda-ubuntu2404-x86_64.list": f"{signed} {lab.mirror_url}/cuda/ubuntu2404/x86_64/ /\n",
        "nvidia-container-toolkit.list": f"{signed} {lab.mirror_url}/libnvidia-container/stable/deb/$(ARCH) /\n",
    }
    host.write({f"/etc/apt/sources.list.d/{name}": text for name, text in theirs.items()})
    assert host.sh("apt-get -qq update 2>&1") == ""
    host.sh("apt-get -y install cuda-toolkit")
    assert (driver(lab, ansible, host)["changed"], toolkit(lab, ansible, host)["changed"]) == (True, True)
    assert host.sh("ls /etc/apt/sources.list.d").split() == list(theirs)
    assert not ansible.module(host, "host_uninstall")["failed"]
    assert (
        host.sh("apt-get -qq update 2>&1; ls /etc/apt/sources.list.d /etc/apt/preferences.d | grep -c '^[cnz]'") == "2"
    )


@pytest.mark.parametrize("release", ["9", "10"])
def test_dnf_with_nvidias_instructions_afterwards(lab, new_host, controller, release):
    host, path = new_host(nouveau=False, with_containerd=False, system=f"rocky-{release}"), f"cuda/rhel{release}/x86_64"
    ansible, entry = controller(host), "/etc/yum.repos.d/baremetal-gpu-driver.repo"
    offer(lab, path, [["bystander", "0:3-1"], ["cuda-toolkit", "0:13-1"]])
    driver(lab, ansible, host, version="580")
    host.sh(f"sed -i '/cludepkgs=/d' {entry}")  # As release 0.1.0 wrote it.
    assert "bystander-0:3-1" in host.sh("dnf -qy repoquery bystander")
    assert driver(lab, ansible, host)["changes"] == [f"write {entry}"]
    host.sh("dnf -y install bystander-1; dnf -y upgrade --nobest bystander")
    assert host.packages("bystander") == {"bystander": "2-1"}

    url = f"{lab.mirror_url}/{path}"
    host.write({"/root/cuda.repo": f"[cuda-rhel{release}-x86_64]\nname=cuda\nbaseurl={url}\nenabled=1\ngpgcheck=0\n"})
    host.sh("dnf config-manager --add-repo /root/cuda.repo; dnf -y install cuda-toolkit")
    driver(lab, ansible, host)
    assert not ansible.module(host, "host_uninstall")["failed"]
    assert host.sh("dnf -q makecache; ls /etc/yum.repos.d").split() == ["base.repo", "cuda.repo"]


def test_a_toolkit_and_a_fabric_manager_that_start_late(lab, new_host, controller):
    lab.change_mirror("release", "ubuntu2404", "550.90.07-0ubuntu1")
    host = new_host(profile="hgx-h100", nouveau=False, with_containerd=False)
    ansible = controller(host)
    host.write({"/etc/systemd/system/kubelet.service": KUBELET})
    host.sh("systemctl enable kubelet")
    driver(lab, ansible, host, version="550")
    toolkit(lab, ansible, host, version="1.19.0")
    host.reboot()
    host.sh("systemctl is-system-running --wait || true")
    assert host.log_count("ordering cycle") == 0
    assert host.sh("systemctl is-active kubelet nvidia-fabricmanager nvidia-persistenced").split() == ["active"] * 3
    assert [each["code"] for each in ansible.module(host, "gpu_health_info")["findings"]] == ["toolkit_vulnerable"]


def test_a_newer_toolkit_stays_and_persistence_and_the_spec_are_mended(lab, new_host, controller):
    host = new_host(nouveau=False, with_containerd=False)
    ansible = controller(host)
    driver(lab, ansible, host, version="580")
    # persistenced as Ubuntu's own unit starts it.
    host.sh(
        "rm -r /etc/systemd/system/nvidia-persistenced.service.d; systemctl daemon-reload; "
        "systemctl restart nvidia-persistenced; nvidia-smi -q -x | grep persistence_mode.Disabled"
    )
    driver(lab, ansible, host)
    assert host.succeeds("nvidia-smi -q -x | grep persistence_mode.Enabled")

    entry = (
        f"deb [signed-by=/etc/apt/keyrings/distribution.asc] {lab.mirror_url}/libnvidia-container/stable/deb/amd64 /"
    )
    host.sh(
        f"echo '{entry}' >/etc/apt/sources.list.d/t.list; apt-get update; apt-get -y install nvidia-container-toolkit"
    )
    # Debian's own open module has this name.
    host.sh(f"cd /lib/modules/{KERNEL}/updates/dkms; mv nvidia.ko nvidia-current-open.ko; depmod; rm /dev/nvidia-uvm")
    assert not host.succeeds(f"systemctl restart nvidia-cdi-refresh; test -e {SPEC}")
    assert toolkit(lab, ansible, host)["version"] == "1.20.1-1"
    assert host.succeeds(f"grep /dev/nvidia-uvm {SPEC}; apt-mark showhold | grep nvidia-container-toolkit-base")
    assert not toolkit(lab, ansible, host, version="1.20.0", keep_newer=True)["changed"]
    assert toolkit(lab, ansible, host, version="1.20.0")["version"] == "1.20.0-1"
