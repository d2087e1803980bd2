"""Hosts that were reported in public: the shared cases themselves, and a host of our own for each."""

import json
import re
import shutil

import pytest
from boot_host import NEW, OLD, ROOT_UUID
from grub_menus import ADVANCED, debian
from health_host import DISABLED, POLLING, Board, HealthHost

HGX, ONE = Board(), Board(1)
VOLTA, NVL = Board(8, 0x1DB5, "Tesla V100-SXM2-32GB"), Board(2, 0x2321, "NVIDIA H100 NVL")
A, B = HGX.addresses[:2]
NO_GPU, UNLOADED = {"status": 6}, {"status": 9, "loaded": False}
INIT_FAILED = f"NVRM: GPU {A}: RmInitAdapter failed! (0x24:0x65:1)"
OFF_THE_BUS = f"NVRM: The NVIDIA GPU {A}\nNVRM: (PCI ID: 10de:2330)\nNVRM: fallen off the bus and is not responding"
FRAME = "\nRIP: 0010:work+0x1/0x2 [nvidia_uvm]"
WITHOUT_MODULE = {"kernels_without_module": [NEW]}


def alone(log, case=NO_GPU, board=ONE):
    return lambda host: host.judge(board.case | case, log)


def logged(log, without=None, **case):
    return lambda host: host.judge(HGX.case | case, log, query=HGX.query(without))


def reading(*changes):
    query = HGX.query()
    for old, new in changes:
        query = query.replace(old, new, 1)
    return lambda host: host.judge(HGX.case, query=query)


def fabric(status):
    return reading(("<state>N/A</state>", f"<state>Completed</state><status>{status}</status>"))


def xids(*events):
    return logged("\n".join(f"NVRM: Xid (PCI:{gpu[:-2]}): {text}" for gpu, text in events))


def linked(board, *active, of):
    case = board.case | {"open": False}
    return lambda host: host.judge(case, query=board.query(), links=board.links(*active, of=of))


def cabled(number, **port):
    def run(host):
        host.ports()
        host.port(number, **port)
        return host.judge(HGX.case, query=HGX.query())

    return run


def booting(default):
    def run(host):
        debian(host, [NEW, OLD], default)
        return host.judge(ONE.case | WITHOUT_MODULE, query=ONE.query())

    return run


RESET = "GPU requires reset"
# Name: the host, and its findings as code, severity, kind, GPU and words of the evidence.
OWN = {
    "adapter-init-failed": (
        alone(f"NVRM: f: no boot\n{INIT_FAILED}"),
        f"gpu_not_started fatal configuration {A} no boot",
    ),
    "adapter-init-failed-one-of-eight": (logged(INIT_FAILED, 0), f"gpu_missing fatal hardware {A} RmInit"),
    "bar-unassigned": (logged(f"NVRM: BAR1 is 0M @ 0x0 (PCI:{A})", 0), f"gpu_not_started fatal configuration {A} BAR"),
    "blackwell-on-proprietary": (
        alone(INIT_FAILED, NO_GPU | {"open": False}, Board(1, 0x2901)),
        f"module_flavour_wrong fatal configuration {A} proprietary",
    ),
    "confidential-mode-on-plain-host": (
        alone(f"NVRM: f: CPU does not support confidential compute.\n{INIT_FAILED}"),
        f"gpu_not_started fatal configuration {A} confidential",
    ),
    "correctable-ecc-storm": (
        reading(("<volatile>", "<volatile><dram_correctable>5000000000</dram_correctable>")),
        f"ecc_correctable_storm warning hardware {A} 5,000,000,000",
    ),
    "double-bit-ecc": (xids((B, "48, DBE"), (B, "171, HBM"), (B, "63, row")), f"xid fatal hardware {B} Xid 48"),
    "driver-oops": (logged(f"BUG: kernel NULL pointer{FRAME}"), "driver_kernel_fault warning configuration None NULL"),
    "driver-stuck-in-kernel": (
        logged(f"BUG: soft lockup - CPU#1 stuck for 90s!{FRAME}"),
        "driver_kernel_fault warning reboot None lockup",
    ),
    "fabric-insufficient-resources": (
        fabric("Insufficient Resources"),
        f"fabric_not_ready fatal configuration {A} Ins",
    ),
    "fabric-status-unknown-error": (fabric("Unknown Error"), f"fabric_not_ready fatal configuration {A} Unknown"),
    "gpu-requires-reset": (reading(("action>None", "action>Reset")), f"gpu_reset_required fatal reboot {A} Reset"),
    "gpu-requires-reset-fabric-too": (
        reading(("action>None", "action>Reset"), ("<state>N/A", f"<state>{RESET}")),
        f"gpu_reset_required fatal reboot {A} Reset",
    ),
    "gpu-requires-reset-no-action": (
        reading(("<current_link_width>16x", f"<current_link_width>{RESET}")),
        f"gpu_reset_required fatal reboot {A} {RESET}",
    ),
    "grub-index-past-the-menu": (booting("9"), f"next_boot_unsafe warning configuration None {NEW}"),
    "grub-pinned-by-id": (booting(f"{ADVANCED}>gnulinux-{OLD}-advanced-{ROOT_UUID}"),),
    "gsp-firmware-absent": (
        alone(f"NVRM: f: No firmware image found\n{INIT_FAILED}"),
        f"gpu_not_started fatal configuration {A} GSP firmware",
    ),
    "gsp-timeout": (xids(*[(B, "119, Timeout")] * 3), f"xid fatal reboot {B} Xid 119"),
    "infiniband-port-down": (cabled(2, state=POLLING, lid="0x9"), "network_port_down warning hardware None mlx5_2"),
    "infiniband-spare-ethernet-port": (cabled(8, state=DISABLED, layer="Ethernet"),),
    "iommu-page-faults": (
        logged(f"nvidia {B}: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x1]"),
        f"iommu_fault warning configuration {B} IO_PAGE_FAULT",
    ),
    "module-for-another-kernel": (
        alone("nvidia: version magic '6.1 SMP' should be '6.8 SMP'", UNLOADED),
        "module_missing fatal configuration None another kernel",
    ),
    "nvlink-discovery-failed": (
        logged("NVRM: f: Getting peer1's postRxDetLinkMask failed!"),
        "nvlink_setup_failed warning hardware None postRxDet",
    ),
    "nvlink-inactive": (
        linked(VOLTA, 5, 5, 6, 6, 6, 6, 6, 6, of=6),
        *(f"nvlink_degraded warning hardware {gpu} Inactive: 5." for gpu in (A, B)),
    ),
    "nvlink-inactive-by-design": (linked(NVL, 12, 12, of=18),),
    "nvlink5-xid-149": (xids((B, "149, NETIR Fatal"), (A, "45, Ch 1")), f"xid fatal hardware {B} Xid 149"),
    "off-the-bus-at-probe": (logged(OFF_THE_BUS, 0, unbound=[A]), f"gpu_missing fatal hardware {A} off the bus"),
    "off-the-bus-only-gpu": (
        alone(OFF_THE_BUS, UNLOADED),
        "driver_not_loaded fatal configuration None exits 9",
        f"gpu_missing fatal hardware {A} off the bus",
    ),
    "pascal-past-its-last-branch": (
        alone("", UNLOADED | {"driver": "595.45.04", "open": False}, Board(1, 0x15F8)),
        f"driver_unsupported fatal configuration {A} 580",
    ),
    "pcie-fatal-error": (
        logged(f"pcieport: PCIe Bus Error: severity=Uncorrected (Fatal)\nnvidia {B}: AER: can't recover"),
        f"pcie_error fatal hardware {B} fatal to the link",
    ),
    "power-brake": (
        reading(*[("hw_thermal_slowdown", "hw_power_brake_slowdown")] * 2, ("brake_slowdown>Not ", "brake_slowdown>")),
        f"hardware_slowdown warning hardware {A} power_brake",
    ),
    "power-cable-missing": (
        alone(f"NVRM: GPU {A}: GPU does not have the necessary power cables connected.\n{INIT_FAILED}"),
        f"power_cable_loose fatal hardware {A} cables",
    ),
    "vgpu-refused-by-driver": (
        alone(f"NVRM: The NVIDIA GPU {A}\nNVRM: installed in this system is not supported by the", UNLOADED),
        f"gpu_not_started fatal configuration {A} does not support",
    ),
}


@pytest.mark.parametrize("name", OWN)
def test_our_own_host_of_each_kind(machine, name):
    run, *expected = OWN[name]
    found, wanted = run(machine).findings, [each.split(" ", 4) for each in expected]
    assert [[each.code, each.severity, each.kind, str(each.gpu)] for each in found] == [each[:4] for each in wanted]
    assert all(words in each.evidence for each, (*_rest, words) in zip(found, wanted, strict=True))


def matches(finding, wanted):
    return all(
        re.search(value, f"{finding.evidence} {finding.remedy}", re.IGNORECASE)
        if key == "says"
        else getattr(finding, key) in value
        for key, value in wanted.items()
    )


def test_the_shared_cases(shared_data, tmp_path, monkeypatch):
    """Those of containerd need the real daemon, and are in integration/programs/test_containerd_handler.py."""
    cases = {path.parent: json.loads(path.read_text()) for path in shared_data.glob("cases/*/*/case.json")}
    ours = {folder: case for folder, case in cases.items() if case["module"] == "gpu_health_info"}
    assert {folder.name for folder in ours} == OWN.keys()
    misjudged = {}
    for folder, case in ours.items():
        host = HealthHost(tmp_path / folder.name, monkeypatch)
        if (folder / "root").exists():
            shutil.copytree(folder / "root", host.root, dirs_exist_ok=True)
        paths = (folder / name for name in ("dmesg.txt", "plain.txt", "query.xml", "nvlink.txt"))
        health = host.judge(case, *(path.read_text() if path.exists() else "" for path in paths))
        everything = [each for root in health.findings for each in (root, *root.consequences)]
        if (
            health.healthy != case.get("healthy", health.healthy)
            or not all(any(matches(each, wanted) for each in health.findings) for wanted in case.get("want", ()))
            or any(matches(each, unwanted) for each in everything for unwanted in case.get("never", ()))
        ):
            misjudged[folder.name] = [each.code for each in health.findings]
    assert misjudged == {}
