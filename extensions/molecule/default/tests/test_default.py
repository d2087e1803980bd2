"""Checks a converged host with its own programs, and none of the collection's code."""

import tomllib

TOOLKIT = [
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
]


def test_the_driver_is_loaded_and_works(host):
    assert "Driver Version: 580.173.02" in host.check_output("nvidia-smi")
    assert "installed" in host.check_output("dkms status nvidia/580.173.02")


def test_the_module_suits_the_gpus(host):
    is_open = "Open Kernel Module" in host.file("/proc/driver/nvidia/version").content_string
    assert is_open == ("H100" in host.check_output("nvidia-smi -L"))


def test_every_nvidia_package_is_held(host):
    selections = [line.split() for line in host.check_output("dpkg --get-selections '*nvidia*'").splitlines()]
    assert len(selections) == 10
    assert {state for _name, state in selections} == {"hold"}


def test_the_toolkit_is_at_one_version(host):
    assert {host.package(name).version for name in TOOLKIT} == {"1.20.0-1"}


def test_nouveau_is_blocked_and_gone(host):
    assert "blacklist nouveau" in host.check_output("modprobe --showconfig")
    assert not host.file("/sys/module/nouveau").exists


def test_persistence_is_on(host):
    assert host.service("nvidia-persistenced").is_running
    assert "--no-persistence-mode" not in host.check_output("pgrep --list-full nvidia-persist")


def test_the_cdi_spec_names_this_driver(host):
    assert host.file("/var/run/cdi/nvidia.yaml").contains("libnvidia-ml.so.580.173.02")
    assert host.service("nvidia-cdi-refresh").is_enabled


def test_containerd_has_the_handler_and_keeps_its_own_settings(host):
    dump = host.check_output("containerd config dump")
    (cri,) = (table for table in tomllib.loads(dump)["plugins"].values() if "enable_cdi" in table)
    options = cri["containerd"]["runtimes"]["nvidia"]["options"]
    assert options == {"BinaryName": "/usr/bin/nvidia-container-runtime", "SystemdCgroup": True}
    assert (cri["enable_cdi"], cri["containerd"]["default_runtime_name"]) == (True, "runc")
    assert "lab.invalid/pod:1" in dump
    assert host.file("/etc/containerd/config.toml").contains("# preloaded")
    assert host.service("containerd").is_running


def test_no_unit_has_failed(host):
    assert host.check_output("systemctl --failed --no-legend") == ""
