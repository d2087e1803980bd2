"""Each fault gives its own code on its own GPU, and no other finding."""

import json

import pytest
from lab import profiles
from lab.guest.packages.parts import KERNEL, LIBRARIES

H100, M60 = "0000:ca:00.0", "0000:07:00.0"
SPEC = "/run/cdi/nvidia.yaml"
UNITS = "/etc/systemd/system"
MODULE = f"/lib/modules/{KERNEL}/updates/dkms/nvidia.ko"
UNLOAD = "systemctl stop nvidia-persistenced; modprobe -r nvidia"
LOAD = "modprobe nvidia; systemctl start nvidia-persistenced"
LIBRARY = f"{LIBRARIES}/libnvidia-ml.so"
NEWER_LIBRARY = f"mv {LIBRARY}.580.173.02 {LIBRARY}.580.196.07; ln -sf {LIBRARY}.580.196.07 {LIBRARY}.1"
OLD_LIBRARY = f"mv {LIBRARY}.580.196.07 {LIBRARY}.580.173.02; ln -sf {LIBRARY}.580.173.02 {LIBRARY}.1"
RESTART = "systemctl reset-failed containerd; systemctl restart containerd"
EVERY_CONFIG = "$(find /etc/containerd -name '*.toml')"


def built(version, flavour):
    return f"cd /tmp; /usr/lib/lab/guest/bin/run module_build {version} {flavour} {KERNEL}; cp nvidia.ko {MODULE}"


def findings(ansible, host, **options):
    result = ansible.module(host, "gpu_health_info", **options)
    assert (result["failed"], result["changed"]) == (False, False)
    assert result["healthy"] == all(each["severity"] != "fatal" for each in result["findings"])
    return result["findings"]


def summary(found):
    return [(each["code"], each["gpu"]) for each in found]


@pytest.fixture(autouse=True)
def _faults_off(running):
    yield
    for host in running.hosts.values():
        host.set_faults()


@pytest.mark.parametrize("name", ["h100", "m60"])
def test_a_sound_host_has_no_finding_and_passes_the_validator(running, ansible, name):
    result = ansible.module(running.hosts[name], "gpu_health_info")
    assert result["findings"] == []
    assert [gpu["pci_address"] for gpu in result["gpus"]] == [gpu.address for gpu in running.hosts[name].machine.gpus]
    assert [stage["outcome"] for stage in result["validator"]] == ["passes"] * 4


PROBE_FAULTS = "wrong bad_memory bad_copy slow slow_link hangs crashes start_error kernel_error ptx_refused"
GPU_FAULTS = [
    ("m60", "inforom_corrupt", "inforom_corrupt", "fatal", "hardware"),
    ("m60", "gpu_lost", "gpu_missing", "fatal", "hardware"),
    ("m60", "ecc_uncorrectable", "ecc_uncorrectable", "fatal", "hardware"),
    ("m60", "repair_pending", "memory_repair_pending", "fatal", "reboot"),
    ("h100", "ecc_uncorrectable", "ecc_uncorrectable", "fatal", "hardware"),
    ("h100", "repair_pending", "memory_repair_pending", "fatal", "reboot"),
    ("h100", "remap_failed", "memory_repair_failed", "fatal", "hardware"),
    ("h100", "reset_required", "gpu_reset_required", "fatal", "reboot"),
    ("h100", "fabric_down", "fabric_not_ready", "fatal", "configuration"),
    ("h100", "overheating", "hardware_slowdown", "warning", "hardware"),
    ("h100", "link_narrowed", "pcie_link_narrowed", "warning", "hardware"),
    ("h100", "mig_enabled", "mig_without_instances", "warning", "configuration"),
]


@pytest.mark.parametrize("case", GPU_FAULTS, ids=lambda case: f"{case[0]}-{case[1]}")
def test_a_fault_of_one_gpu(running, ansible, case):
    name, fault, *expected = case
    gpu = {"h100": H100, "m60": M60}[name]
    running.hosts[name].set_faults(**{fault: gpu})
    found = findings(ansible, running.hosts[name])
    assert [(each["code"], each["severity"], each["kind"], each["gpu"]) for each in found] == [(*expected, gpu)]


def test_every_fault_of_the_lab_has_a_test():
    elsewhere = {"smi_hangs", "gpu_off_pci", "module_rejected", "module_build_fails", "nouveau_forced"}
    elsewhere |= {"secure_boot", "key_enrolled"}  # In the driver scenario.
    elsewhere |= {"cuda_fails"}  # In the lived-in scenario: the host alone does not show it.
    elsewhere |= {f"cuda_{each}" for each in PROBE_FAULTS.split()}  # In the probe's tests: health cannot see them.
    elsewhere |= {"dcgm_sram_threshold"}  # In the slow test of DCGM.
    elsewhere |= {"reset_hangs"}  # In the slow test of a GPU's reset.
    elsewhere |= {"slow_boot"}  # In the benchmark.
    assert {case[1] for case in GPU_FAULTS} | elsewhere == profiles.FAULTS.keys()


# Name: what breaks the host, what mends it, the one code expected, words of its evidence.
HOST_FAULTS = {
    "module unloaded": (UNLOAD, LOAD, "driver_not_loaded", "exits 9"),
    "no module for this kernel": (f"{UNLOAD}; rm {MODULE}", f"{{restore}}; {LOAD}", "module_missing", KERNEL),
    "open module on Maxwell": (
        f"{UNLOAD}; {built('580.173.02', 'open')}",
        f"{{restore}}; {LOAD}",
        "module_flavour_wrong",
        "open",
    ),
    "branch too new": (
        f"{UNLOAD}; {built('595.91.07', 'closed')}",
        f"{{restore}}; {LOAD}",
        "driver_unsupported",
        "branch 580",
    ),
    "upgraded underneath": (
        f"{NEWER_LIBRARY}; {built('580.196.07', 'closed')}",
        f"{OLD_LIBRARY}; {{restore}}",
        "version_mismatch",
        "Loaded module 580.173.02, module on disk 580.196.07, libraries 580.196.07",
    ),
    "next kernel has no module": (
        "touch /boot/vmlinuz-99.1.0",
        "rm /boot/vmlinuz-99.1.0",
        "next_boot_unsafe",
        "99.1.0",
    ),
    "no nvidia-smi": ("mv /usr/bin/nvidia-smi /tmp", "mv /tmp/nvidia-smi /usr/bin", "nvidia_smi_missing", "path"),
    "no library": (f"mv {LIBRARY}.580* /tmp", f"mv /tmp/libnvidia-ml* {LIBRARIES}", "library_missing", "exits 12"),
    "toolkit skew": (
        "apt-get -y --allow-change-held-packages install libnvidia-container1=1.20.1-1",
        "apt-get -y --allow-change-held-packages --allow-downgrades install libnvidia-container1=1.20.0-1",
        "toolkit_skew",
        "libnvidia-container1 1.20.1",
    ),
    "spec of another driver": (f"sed -i s/580.173.02/570.1.2/ {SPEC}", "{refresh}", "cdi_spec_stale", "so.570.1.2"),
    "spec of another boot": (f"sed -i 's/major: 510/major: 509/' {SPEC}", "{refresh}", "cdi_spec_stale", "509:0"),
    "spec twice": (f"mkdir -p /etc/cdi; cp {SPEC} /etc/cdi", "rm -r /etc/cdi", "cdi_spec_duplicate", "/etc/cdi/"),
    "no spec": (f"rm {SPEC}", "{refresh}", "cdi_spec_missing", "nvidia-cdi-refresh.service is enabled"),
    "spec without UVM": (
        f"rm /dev/nvidia-uvm; nvidia-ctk cdi generate --output={SPEC}",
        f"{{refresh}}; grep /dev/nvidia-uvm {SPEC}",
        "cdi_spec_incomplete",
        "lacks /dev/nvidia-uvm",
    ),
    "persistenced without its user": (
        "userdel nvidia-persistenced; ! systemctl restart nvidia-persistenced",
        "useradd --system nvidia-persistenced; systemctl start nvidia-persistenced",
        "service_not_running",
        "nvidia-persistenced.service has failed",
    ),
    "persistence mode off": (
        "rm /run/nvidia-persistenced/*",
        "systemctl restart nvidia-persistenced",
        "persistence_mode_off",
        M60,
    ),
    "kubelet dropped at boot": (
        r"printf '[Service]\nExecStart=/bin/sleep inf\n[Install]\nWantedBy=multi-user.target' "
        f">{UNITS}/kubelet.service; systemctl enable kubelet; mkdir /var/lib/kubelet/pods",
        f"systemctl disable kubelet; rm -r {UNITS}/kubelet.service /var/lib/kubelet/pods",
        "service_not_running",
        "kubelet.service is enabled",
    ),
    "ordering cycle": (
        rf"printf '[Unit]\nAfter=multi-user.target' >{UNITS}/nvidia-cdi-refresh.service.d/late.conf",
        f"rm {UNITS}/nvidia-cdi-refresh.service.d/late.conf; systemctl daemon-reload",
        "boot_order_cycle",
        "nvidia-cdi-refresh.service.d",
    ),
    "peermem not loaded": (
        "echo nvidia-peermem >/etc/modules-load.d/site.conf",
        "rm /etc/modules-load.d/site.conf",
        "peermem_not_loaded",
        "site.conf",
    ),
    "no device links": ("rm /dev/char/195:1", "{refresh}", "dev_char_links_missing", "/dev/nvidia1"),
    "NVSwitch without Fabric Manager": (
        "cd /sys/bus/pci/devices; mkdir s; echo 0x10de >s/vendor; echo 0x1af1 >s/device; echo 0x068000 >s/class",
        "rm -r /sys/bus/pci/devices/s",
        "fabric_not_ready",
        "Fabric Manager is not installed",
    ),
    "Fabric Manager without a switch": (
        "systemd-run --wait --unit=nvidia-fabricmanager sh -c 'echo NV_WARN_NOTHING_TO_DO; sleep 0.3; exit 1' || true",
        "systemctl reset-failed",
        "fabric_manager_unneeded",
        "NV_WARN_NOTHING_TO_DO",
    ),
}


@pytest.mark.parametrize("name", HOST_FAULTS)
def test_a_fault_of_the_host(running, ansible, name):
    host, (breaking, mending, code, words) = running.hosts["m60"], HOST_FAULTS[name]
    refresh = "systemctl reset-failed; systemctl restart nvidia-cdi-refresh"
    host.sh(f"cp -p {MODULE} /tmp/good.ko; {breaking}")
    try:
        found = findings(ansible, host)
    finally:
        host.sh("systemctl reset-failed; " + mending.format(restore=f"cp -p /tmp/good.ko {MODULE}", refresh=refresh))
    assert [each["code"] for each in found] == [code]
    assert words in found[0]["evidence"]


KUBELET_FAULTS = {
    "sound": ("true", []),
    "root rewritten by another tool": (
        f"cp /tmp/bare.toml /etc/containerd/config.toml; rm -rf /etc/containerd/conf.d; {RESTART}",
        ["runtime_handler_missing"],
    ),
    "drop-in in the wrong folder": (
        "cd /etc/containerd; mkdir config.d; cat config.toml $(find . -name 99*.toml) >/tmp/99; rm -rf conf.d; "
        f"mv /tmp/99 config.d/99-nvidia.toml; cp /tmp/bare.toml config.toml; {RESTART}",
        ["drop_in_unread"],
    ),
    "drop-in of a later version": (
        "cd /etc/containerd; mkdir -p conf.d; echo 'version = 9' >conf.d/zz.toml; "
        """grep -q ^imports config.toml || sed -i '1i imports = ["conf.d/*.toml"]' config.toml""",
        ["containerd_config_invalid"],
    ),
    "cgroup driver": (
        f"sed -i '/nvidia.options/,$ s/= true/= false/' {EVERY_CONFIG}; {RESTART}",
        ["cgroup_driver_mismatch"],
    ),
    "CDI off": (f"sed -i 's/enable_cdi = true/enable_cdi = false/' {EVERY_CONFIG}; {RESTART}", ["cdi_disabled"]),
    "runtime absent": (f"sed -i s,/usr/bin/nvidia,/opt/nvidia, {EVERY_CONFIG}; {RESTART}", ["toolkit_missing"]),
    "daemon stopped": ("systemctl stop containerd", ["cri_unavailable"]),
    "spec too new": (f"sed -i 's/^cdiVersion.*/cdiVersion: 9.0.0/' {SPEC}", ["cdi_spec_too_new"]),
}


@pytest.fixture
def node(running):
    """A host with a process that looks like a kubelet from outside, which is all that the checks read."""
    host = running.hosts["h100"]
    host.write({"/usr/local/bin/kubelet": "#!/bin/sh\nsleep inf\n", "/root/k.yaml": "cgroupDriver: systemd\n"})
    host.sh(
        "systemd-run --unit=node-agent --collect /usr/local/bin/kubelet --config /root/k.yaml; "
        f"cp -a /etc/containerd /tmp/good; cp {SPEC} /tmp/spec; echo 'version = 2' >/tmp/bare.toml"
    )
    yield host
    host.sh(
        "systemctl stop node-agent; rm -r /etc/containerd; mv /tmp/good /etc/containerd; "
        f"mv /tmp/spec {SPEC}; {RESTART}"
    )


@pytest.mark.parametrize("name", KUBELET_FAULTS)
def test_a_fault_under_a_kubelet(node, ansible, name):
    breaking, codes = KUBELET_FAULTS[name]
    node.sh(breaking)
    assert [each["code"] for each in findings(ansible, node)] == codes


def test_nvidia_as_the_default_runtime(node, ansible):
    ansible.module(node, "containerd_runtime", set_as_default=True)
    assert summary(findings(ansible, node)) == [("nvidia_is_default_runtime", None)]


def test_a_hang_is_one_call_and_leaves_no_process(running, ansible):
    host = running.hosts["h100"]
    host.set_faults(smi_hangs="")
    for _run in range(2):
        assert summary(findings(ansible, host, timeout=1)) == [("nvidia_smi_hung", None)]
    assert not host.succeeds("pgrep -f 'guest[.]nvidia_smi'")


def test_another_driver_than_expected(running, ansible):
    assert summary(findings(ansible, running.hosts["h100"], expected_version="595")) == [("driver_off_pin", None)]


def test_doctor_reports_every_host_and_changes_nothing(running, ansible, tmp_path):
    h100, m60 = running.hosts.values()
    m60.set_faults(inforom_corrupt=M60)
    before = [host.snapshot() for host in (h100, m60)]
    run = ansible.playbook("doctor.yml", gpu_health_report_dir=str(tmp_path))
    assert (run.status, run.codes, run.changes) == (2, {"inforom_corrupt"}, 0)
    assert (run.row(h100)[1], run.row(m60)[1]) == ("healthy", "sick")
    assert [host.snapshot() for host in (h100, m60)] == before
    report = json.loads((tmp_path / "gpu-health.json").read_text())
    assert report["hosts"][1]["validator"][0] == {
        "name": "driver-validation",
        "outcome": "fails",
        "cause": "inforom_corrupt",
    }
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".html", ".json", ".prom"]


def test_the_threshold_and_waivers_decide_the_exit_status(running, ansible):
    running.hosts["m60"].set_faults(ecc_uncorrectable=M60)
    running.hosts["h100"].set_faults(overheating=H100)
    waiver = {"code": "ecc_uncorrectable", "reason": "{{ '{{ 6 * 7 }}' }} réparé", "gpu": "00000000:07:00.0"}
    waived = ansible.playbook("doctor.yml", gpu_health_waivers=[waiver])
    assert (waived.status, "Waived: {{ 6 * 7 }} réparé" in waived.output) == (0, True)
    cases = [
        ({"gpu_health_waivers": [{**waiver, "gpu": "0000:06:00.0"}]}, 2),
        ({"gpu_health_tolerated_hosts": "50%"}, 0),
        ({"gpu_health_tolerated_hosts": 1, "gpu_health_fail_on": "warning"}, 2),
        ({"gpu_health_fail_on": "never"}, 0),
    ]
    assert [ansible.playbook("doctor.yml", **variables).status for variables, _status in cases] == [
        case[1] for case in cases
    ]


def test_an_unreachable_host_is_a_row(running, ansible):
    h100, m60 = running.hosts.values()
    h100.sh("systemctl stop ssh; pkill sshd || true")
    run = ansible.playbook("doctor.yml")
    h100.sh("systemctl start ssh")
    assert (run.status, run.row(h100)[1], run.row(m60)[1]) == (2, "unreachable", "healthy")


def test_xids_of_this_boot_only(running, ansible):
    host = running.hosts["h100"]
    host.log_to_kernel("NVRM: Xid (PCI:0000:1a:00): 31, pid=7, name=<b>train</b>, Ch 00000008, MMU Fault")
    host.log_to_kernel("NVRM: Xid (PCI:0000:ca:00): 119, pid=9, name=python, Timeout waiting for RPC from GSP")
    assert summary(findings(ansible, host)) == [("xid", H100), ("xid_application", "0000:1a:00.0")]
    host.reboot()
    assert findings(ansible, host) == []


@pytest.mark.parametrize(
    ("fault", "gpu", "expected"),
    [
        ("gpu_off_pci", M60, ("gpu_missing", M60)),
        ("module_rejected", "", ("module_rejected", None)),
        ("nouveau_forced", "", ("gpu_claimed", "0000:06:00.0")),
    ],
)
def test_a_fault_from_boot(running, ansible, fault, gpu, expected):
    host = running.hosts["m60"]
    host.set_faults(**{fault: gpu})
    host.reboot()
    assert summary(findings(ansible, host)) == [expected]


def test_a_failed_build_is_quoted(running, ansible):
    host = running.hosts["m60"]
    host.set_faults(module_build_fails="")
    host.sh("dkms unbuild nvidia/580.173.02; ! dkms autoinstall")
    (found,) = findings(ansible, host)
    assert (found["code"], "unrecognized command-line option" in found["evidence"]) == ("module_missing", True)


def test_a_host_that_the_collection_never_set_up(new_host, controller):
    host = new_host()
    before = host.snapshot()
    assert summary(findings(controller(host), host)) == [("nvidia_smi_missing", None)]
    assert host.snapshot() == before
