"""Each source, each fabric, and the ways to reach a repository."""

import pytest
from lab.guest.mirror import CREDENTIALS
from lab.guest.packages.parts import KERNEL


def install(controller, host, **options):
    """Call the module ad hoc, and return its result with its findings' codes."""
    result = controller(host).module(host, "nvidia_driver", **{**controller(host).lab.driver_options(), **options})
    return {**result, "codes": [each["code"] for each in result["findings"]]}


@pytest.mark.parametrize(
    ("system", "source", "version", "package"),
    [
        ("ubuntu-24.04", "distribution", "595.91.07-0ubuntu0.24.04.1", "nvidia-dkms-595-server-open"),
        (
            "ubuntu-24.04",
            "distribution-prebuilt",
            "595.91.07-0ubuntu0.24.04.1",
            f"linux-modules-nvidia-595-server-open-{KERNEL}",
        ),
        ("debian-13", "distribution", "550.163.01-2", "nvidia-open-kernel-dkms"),
        ("rocky-10", "nvidia", "3:580.173.02-1", "kmod-nvidia-open-dkms"),
    ],
)
def test_a_source(new_host, controller, system, source, version, package):
    host = new_host(system=system, nouveau=False)
    result = install(controller, host, source=source)
    assert (result["version"], package in result["packages"]) == (version, True)
    assert result["codes"] == ["branch_ended"] * version.startswith("550")
    assert host.succeeds("nvidia-smi; systemctl is-active nvidia-persistenced")
    assert ("dkms" in host.packages("dkms")) == (source != "distribution-prebuilt")
    again = install(controller, host)
    assert (again["changed"], again["source"]) == (False, source)


def test_refusals_of_the_archive(new_host, controller):
    host = new_host(nouveau=False)
    before = host.snapshot()
    assert (
        "transitional package that installs branch 580"
        in install(controller, host, source="distribution", version=570)["msg"]
    )
    host.sh("touch /boot/vmlinuz-99.1.0")
    assert "no prebuilt module for kernel 99.1.0" in install(controller, host, source="distribution-prebuilt")["msg"]
    assert install(controller, host)["codes"] == ["kernel_headers_missing"]
    host.sh("rm /boot/vmlinuz-99.1.0")
    assert host.snapshot() == before


def test_a_transaction_that_would_remove_another_package_is_refused(new_host, controller):
    host = new_host(nouveau=False)
    control = "Package: theirs\nVersion: 1\nArchitecture: all\nConflicts: dkms\nDescription: x\nMaintainer: x\n"
    host.write({"/root/theirs/DEBIAN/control": control})
    host.sh("cd /root; dpkg-deb --build theirs; dpkg --install theirs.deb")
    result = install(controller, host)
    assert (result["codes"], "would remove theirs" in result["msg"]) == (["package_conflict"], True)

    # The same holds for a package that arrives between staging and the maintenance.
    host.sh("dpkg --purge theirs")
    assert [install(controller, host, version=version)["failed"] for version in (570, 580)] == [False, False]
    host.write({"/root/theirs/DEBIAN/control": control.replace("Conflicts: dkms", "Depends: nvidia-utils-570")})
    host.sh("cd /root; dpkg-deb --build theirs; dpkg --install theirs.deb")
    assert "would remove theirs" in controller(host, nvidia_driver_version=580).playbook("rollout.yml").output
    assert (host.packages("theirs"), host.succeeds("nvidia-smi")) == ({"theirs": "1"}, True)


def test_an_entry_with_two_keys_is_named(lab, new_host, controller):
    host, url = new_host(), f"{lab.mirror_url}/cuda/ubuntu2404/x86_64/"
    host.write(
        {f"/etc/apt/sources.list.d/{name}.list": f"deb [signed-by=/{name}.asc] {url} /\n" for name in ("old", "new")}
    )
    result = install(controller, host)
    assert result["codes"] == ["repository_untrusted"]
    assert all(words in result["msg"] for words in ("Signed-By", "old.list", "new.list"))


@pytest.mark.parametrize("system", ["ubuntu-24.04", "rocky-9"])
def test_a_mirror_behind_a_proxy_and_a_password(lab, new_host, controller, system):
    host, (username, password) = new_host(system=system, nouveau=False), CREDENTIALS
    access = {"username": username, "password": password, "proxy": f"{lab.mirror_url}:80"}
    variables = {f"nvidia_{part}_{name}": value for part in ("driver", "toolkit") for name, value in access.items()}
    variables["nvidia_driver_repository"] = "http://mirror.invalid/private/cuda"
    variables["nvidia_toolkit_repository"] = "http://mirror.invalid/private/libnvidia-container"
    refused = controller(host, **{**variables, "nvidia_driver_password": "wrong"}).playbook("site.yml")
    assert (refused.codes, "401" in refused.output) == ({"repository_unreachable"}, True)
    run = controller(host, **variables).playbook("site.yml", "--diff", "-vvv")
    assert (run.status, password in run.output, host.log_count(password)) == (0, False, 0)
    assert host.sh(f"grep -rl {password} /etc /var/log /var/lib/baremetal-gpu | xargs stat -c %a | sort -u") == "600"


def test_fabrics_get_their_services_in_order(lab, new_host, controller):
    lab.change_mirror("release", "ubuntu2404", "620.70.06-1ubuntu1")
    h100, b200, gb200 = (new_host(name, name, nouveau=name == "hgx-b200") for name in ("hgx-h100", "hgx-b200", "gb200"))
    ansible = controller(
        h100,
        b200,
        gb200,
        nvidia_driver_version="{{ '570.172.08' if 'h100' in inventory_hostname else '580' }}",
        gpu_node_pool_name="{{ inventory_hostname }}",
    )
    run = ansible.playbook("site.yml")
    assert [run.row(host)[5] for host in (h100, b200, gb200)] == ["ready"] * 3
    fabric = "fabric|fmdrv|nscq|imex|nvlsm|infiniband"
    assert h100.packages(fabric) == {"nvidia-fabricmanager-570": "570.172.08-1", "libnvidia-nscq-570": "570.172.08-1"}
    assert b200.packages(fabric).keys() == {"nvidia-fabricmanager", "libnvidia-nscq", "nvlsm", "infiniband-diags"}
    assert gb200.packages(fabric) == {"nvidia-imex": "580.173.02-1"}
    assert {"nvidia-fabricmanager", "nvlsm"} < set(b200.sh("apt-mark showhold").split())

    assert ansible.playbook("rollout.yml", "--limit=hgx-h100", nvidia_driver_version="620").status == 0
    assert h100.packages(fabric).keys() == {"nvidia-fabricmanager-direct", "libnvidia-fmdrv1", "libnvidia-nscq"}
    units = ("persistenced", "fabricmanager", "cdi-refresh")
    started = [
        int(h100.sh(f"systemctl show --value -p InactiveExitTimestampMonotonic nvidia-{unit}")) for unit in units
    ]
    assert 0 < started[0] < started[1] < started[2]
    lab.change_mirror("withdraw", "ubuntu2404", "620")
