"""Servers that are years old: a driver from ubuntu-drivers, leftovers, and a kernel behind the repository's."""

import pytest
from lab.guest.packages.kernels import DEB_VERSIONS, NEWER_KERNEL, RPM_VERSIONS, RUNNING
from lab.guest.packages.parts import KERNEL

SPEC_WRITTEN = "stat -c %y /run/cdi/nvidia.yaml"
PERSISTENCED_RUNS = "id nvidia-persistenced; systemctl is-active nvidia-persistenced"


@pytest.fixture
def driver(lab, controller):
    def call(host, *arguments, **options):
        result = controller(host).module(host, "nvidia_driver", *arguments, **lab.driver_options(), **options)
        return {**result, "codes": [each["code"] for each in result["findings"] if each["code"] != "branch_ended"]}

    return call


@pytest.fixture
def drop(lab):
    """Take packages off the mirror for one test."""
    paths = set()

    def take(path, pattern):
        paths.add(path)
        lab.change_mirror("drop", path, pattern)

    yield take
    for path in paths:
        lab.change_mirror("restore", path)


def kernels(host):
    return {name.removeprefix("vmlinuz-") for name in host.sh("ls /boot").split() if name.startswith("vmlinuz-")}


def test_a_workstation_with_transitional_packages_is_adopted_changes_branch_and_goes_back(new_host, controller, driver):
    host = new_host(nouveau=False, with_containerd=False)
    host.sh(
        f"dpkg --add-architecture i386; {RUNNING['ubuntu']} linux-headers-{KERNEL} nvidia-driver-570-server-open "
        "libnvidia-compute-580-server:i386; modprobe nvidia"
    )
    before = host.packages()
    adopted = driver(host)
    assert (adopted["codes"], adopted.get("version"), host.packages()) == ([], "580.173.02-0ubuntu0.24.04.1", before)

    ansible = controller(host)
    assert ansible.playbook("rollout.yml", nvidia_driver_version="595").status == 0
    assert (host.loaded_driver(), host.packages("-5[78]0-"), kernels(host)) == ("595.91.07", {}, {KERNEL})
    assert host.succeeds(f"{PERSISTENCED_RUNS}; dpkg -s libnvidia-compute-595-server:i386 libnvidia-gl-595-server")

    assert ansible.playbook("rollout.yml", nvidia_driver_version="580.173.02").status == 0
    del before["nvidia-driver-570-server-open"]
    assert (host.loaded_driver(), host.packages("nvidia(?!-container)")) == ("580.173.02", before)
    assert host.succeeds(f"{PERSISTENCED_RUNS}; dpkg -s libnvidia-compute-580-server:i386")


def test_an_undone_change_of_branch_leaves_the_transitional_packages_and_persistenceds_user(new_host, driver):
    host = new_host(nouveau=False, with_containerd=False)
    host.sh(f"{RUNNING['ubuntu']} linux-headers-generic={DEB_VERSIONS[KERNEL]} nvidia-driver-570-server-open")
    host.set_faults(module_build_fails="595")
    before = host.packages("")
    assert driver(host, version=595)["codes"] == ["module_build_failed"]
    assert (host.packages(""), host.succeeds("id nvidia-persistenced")) == (before, True)


def test_a_gpgpu_install_is_adopted_under_a_job_and_gets_nvidia_smi(new_host, driver):
    host = new_host(nouveau=False, with_containerd=False)
    host.sh(
        f"{RUNNING['ubuntu']} nvidia-headless-no-dkms-580-server-open linux-modules-nvidia-580-server-open-{KERNEL}; "
        "modprobe nvidia"
    )
    job, before = host.start_job(), host.packages()
    result = driver(host)
    assert (result["failed"], result.get("source"), result.get("staged")) == (False, "distribution-prebuilt", None)
    assert dict(host.packages().items() - before.items()) == {"nvidia-utils-580-server": result["version"]}
    assert host.succeeds(f"nvidia-smi; kill -0 {job}")


@pytest.mark.parametrize(
    ("system", "source", "metapackage"),
    [
        ("ubuntu-24.04", "distribution-prebuilt", "linux-modules-nvidia-595-server-open-generic"),
        ("debian-13", "distribution", "linux-headers-amd64"),
        ("rocky-9", "nvidia", "kernel-devel-matched"),
    ],
)
def test_a_host_that_is_a_kernel_behind_stays_there_and_gets_what_the_plan_showed(
    new_host, driver, system, source, metapackage
):
    host = new_host(system=system, nouveau=False, with_containerd=False)
    host.sh(RUNNING[system.partition("-")[0]])
    before, plan = host.packages(""), driver(host, "--check", source=source)
    assert driver(host, source=source)["codes"] == []
    assert (kernels(host), metapackage in host.packages(metapackage)) == ({KERNEL}, True)
    (others,) = (each.partition(", install ")[2].split(", ") for each in plan["changes"] if ", install " in each)
    changed = {name for name, _version in host.packages("").items() ^ before.items()}
    assert changed == {name.removesuffix(f"-{RPM_VERSIONS[KERNEL]}") for name in (*plan["packages"], *others)}


def test_el_builds_for_a_kernel_that_waits_for_its_boot_with_headers_that_no_repository_has(new_host, driver, drop):
    host = new_host(system="rocky-9", nouveau=False, with_containerd=False)
    host.sh(f"{RUNNING['rocky']} kernel-devel-{RPM_VERSIONS[KERNEL]}")
    host.sh("dnf --assumeyes upgrade; dnf --assumeyes install kernel-devel-matched")
    drop("rpm-base", "kernel*")
    assert driver(host)["codes"] == []
    built = [host.sh(f"modinfo -k {kernel} -F version nvidia") for kernel in (KERNEL, NEWER_KERNEL)]
    assert built == ["580.173.02"] * 2


def test_el_is_refused_where_dkms_would_bring_half_a_kernel(new_host, driver, drop):
    host = new_host(system="rocky-9", nouveau=False, with_containerd=False)
    host.sh(f"{RUNNING['rocky']} kernel-devel-{RPM_VERSIONS[KERNEL]}")
    drop("rpm-base", f"kernel*{RPM_VERSIONS[KERNEL]}*")
    before, result = host.packages(""), driver(host)
    assert (result["codes"], "kernel-core" in result["msg"], host.packages("")) == (["kernel_unasked"], True, before)


def test_a_staged_change_carries_libraries_and_keeps_its_plan_when_the_mirror_moves(
    lab, new_host, controller, driver, drop
):
    host = new_host(nouveau=False, with_containerd=False)
    host.sh(RUNNING["ubuntu"])
    ansible = controller(host, nvidia_driver_version="580", nvidia_driver_source="distribution-prebuilt")
    assert ansible.playbook("site.yml").status == 0
    host.start_job()
    spec_written = host.sh(SPEC_WRITTEN)
    run = ansible.playbook("site.yml", nvidia_driver_libraries="video")
    assert (run.status, run.codes, host.sh(SPEC_WRITTEN) > spec_written) == (0, set(), True)

    # The headers' metapackage comes with the change to DKMS, and moves on while the job keeps the node waiting.
    drop("ubuntu", "linux-*6.8.0-64*")
    ansible.variables = {**ansible.variables, "nvidia_driver_source": "distribution"}
    assert ansible.playbook("rollout.yml", gpu_maintenance_wait=0).row(host)[5] == "busy"
    lab.change_mirror("restore", "ubuntu")
    host.stop_job()
    assert ansible.playbook("reconcile.yml").status == 0
    assert host.packages("linux-headers") == dict.fromkeys(
        (f"linux-headers-{KERNEL}", "linux-headers-generic"), "6.8.0-60.63"
    )
    assert (kernels(host), host.succeeds("dkms status | grep installed; dpkg -s libnvidia-encode-580-server")) == (
        {KERNEL},
        True,
    )


@pytest.mark.parametrize(
    ("system", "source", "added"),
    [
        ("ubuntu-24.04", "distribution", {f"libnvidia-{part}-595-server" for part in ("encode", "decode", "gl")}),
        ("debian-13", "nvidia", {"libnvidia-encode1", "libnvcuvid1", "nvidia-vulkan-icd", "nvidia-opencl-icd"}),
        ("rocky-9", "nvidia", {"nvidia-driver-libs"}),
    ],
)
def test_libraries_are_added_under_a_job(new_host, driver, system, source, added):
    host = new_host(system=system, nouveau=False, with_containerd=False)
    first = driver(host, source=source)
    job, reloads = host.start_job(), host.log_count("Reloading")
    result = driver(host, libraries=["video", "graphics", "opencl"])
    assert (result["codes"], result["staged"], result["reboot_required"]) == ([], None, False)
    assert added <= (result["packages"].keys() - first["packages"].keys()) & host.packages("").keys()
    assert {result["packages"][name] for name in added} == {first["version"]}
    assert (host.succeeds(f"kill -0 {job}"), host.log_count("Reloading")) == (True, reloads)
    assert not driver(host, libraries=["video", "graphics", "opencl"])["changed"]
