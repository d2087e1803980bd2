"""The checks whose faults the lab cannot hold."""

import json
import re

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.finding_table import TABLE
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.health import (
    causes,
    driver_checks,
    fabric_checks,
    gpu_checks,
    kernel_log,
    stack_checks,
    waivers,
    xid_checks,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.health.driver_checks import Disk
from ansible_collections.baremetal.gpu.plugins.module_utils.host import topology
from ansible_collections.baremetal.gpu.plugins.module_utils.host.kernel_module import Module
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.model import Installed
from ansible_collections.baremetal.gpu.plugins.module_utils.toolkit import cdi
from builders import B200, H100, LOADED, M60, gpus, observation
from hypothesis import given
from hypothesis import strategies as st

GPU = "0000:05:00.0"


def judge_log(text):
    reader = kernel_log.Reader()
    reader.feed([text.encode()])
    return [(each.code, each.severity, each.gpu) for each in xid_checks.findings(reader.log)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("NVRM: Xid (PCI:0000:05:00): 79, pid='<unknown>', GPU has fallen off the bus.", [("xid", "fatal", GPU)]),
        ("NVRM: Xid (PCI:0000:05:00 GPU-I:05): 94, pid=7194, Contained", [("xid_application", "warning", GPU)]),
        ("NVRM: Xid (0000:05:00): 185, new", [("xid", "warning", GPU)]),
        (
            "NVRM: Xid (PCI:0000:05:00): 137, a\nNVRM: Xid (PCI:0000:05:00): 13, b",
            [("xid_application", "warning", GPU)],
        ),
        ("NVRM: Xid (PCI:0000:05:00): 63, remap\nNVRM: Xid (PCI:0000:05:00): 45, clean-up", []),
        (
            "NVRM: Xid (PCI:0000:05:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node",
            [("xid", "fatal", GPU)],
        ),
        ("NVRM: Xid (PCI:0000:05:00): 145, RLW Nonfatal XC0", [("xid", "warning", GPU)]),
        ("NVRM: Xid (PCI:0000:05:00): 149, NETIR Fatal XC0", [("xid", "fatal", GPU)]),
        ("NVRM: GPU 0000:05:00.0: GPU has fallen off the bus.", [("gpu_missing", "fatal", GPU)]),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up", [("sxid", "fatal", None)]),
        ("nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress", [("sxid", "warning", None)]),
        ("r8169 0000:02:00.0 eth0: RTL8168h, XID 541\naudit: comm=Xid (PCI:0000:05:00): 79", []),
    ],
)
def test_kernel_log_lines(line, expected):
    assert judge_log(f"[ 1.0] boot\n[ 2.0] {line}\n" * 3) == expected


def test_a_real_log(shared_data):
    found = judge_log((shared_data / "nvidia-smi/gpud/dmesg-with-xid-119.log").read_text())
    assert found == [("xid", "fatal", "0000:9b:00.0")]


def test_a_log_is_streamed_without_splitting_a_line(monkeypatch):
    script = (
        "yes 'other line' | head -c 3000000; echo; printf 'NVRM: Xid (PCI:0000:05'; sleep 0.1; printf ':00): 48, x'"
    )
    monkeypatch.setattr(kernel_log, "SOURCES", (["no-such-program"], ["sh", "-c", script]))
    assert kernel_log.read() == kernel_log.Log(["NVRM: Xid (PCI:0000:05:00): 48, x"])


def test_a_log_that_never_ends_is_reported_as_unread(monkeypatch):
    monkeypatch.setattr(kernel_log, "SOURCES", (["yes"],))
    monkeypatch.setattr(kernel_log, "PATIENCE", 0.2)
    assert "did not finish" in kernel_log.read().problem


NEW = Module("580.173.02", "proprietary", path="/nvidia.ko")


@pytest.mark.parametrize(
    ("host", "disk", "expected"),
    [
        (
            observation(gpus(M60)),
            Disk(NEW, NEW.version, "k", NEW, module_predates_boot=True),
            ("initramfs_stale", "configuration"),
        ),
        (observation(gpus(M60)), Disk(NEW, NEW.version, "k", NEW), ("version_mismatch", "reboot")),
        (observation(gpus(M60)), Disk(LOADED, NEW.version, "k", LOADED), ("version_mismatch", "configuration")),
        (
            observation(gpus(M60, driver=None), None),
            Disk(NEW, NEW.version, "k", NEW, secure_boot=True),
            ("module_rejected", "configuration"),
        ),
        (
            observation(gpus(H100, H100, driver="NovaCore"), None),
            Disk(NEW, NEW.version, "k", NEW),
            ("gpu_claimed", "configuration"),
        ),
        (observation(gpus(B200)), Disk(LOADED, LOADED.version, "k", LOADED), ("module_flavour_wrong", "configuration")),
    ],
)
def test_driver_causes(host, disk, expected):
    found = causes.arrange(driver_checks.findings(host, disk, kernel_log.Log(), ""))
    assert [(each.code, each.kind) for each in found] == [expected]


@pytest.mark.parametrize(
    ("running", "following", "expected"),
    [
        (None, None, ("next_boot_unsafe", True)),
        (LOADED, None, ("next_boot_unsafe", False)),
        (None, LOADED, ("module_missing", False)),
    ],
)
def test_a_driver_that_exists_only_in_memory_is_fatal(running, following, expected):
    disk = Disk(running, LOADED.version, "k", following)
    (found,) = driver_checks.findings(observation(gpus(M60)), disk, kernel_log.Log(), "")
    assert (found.code, found.fatal) == expected


def test_renumbered_and_passed_through_gpus_are_not_missing():
    on_pci = [*gpus(M60), *gpus(M60, M60, driver="vfio-pci")[1:]]
    assert list(gpu_checks.census(on_pci, ["0000:06:00.0"], ["0000:16:00.0", "0000:17:00.0"], None)) == []
    assert [each.gpu for each in gpu_checks.census(on_pci, [], [], 3)] == [None]


def test_a_blackwell_fabric_names_the_missing_infiniband_module(monkeypatch):
    monkeypatch.setattr(topology, "fabric", lambda _gpus: topology.NVLINK_5)
    monkeypatch.setattr(fabric_checks.os.path, "isdir", lambda path: path.endswith("mlx5_ib"))
    monkeypatch.setattr(fabric_checks.systemd, "show", lambda *_args: {"LoadState": "loaded", "ActiveState": "failed"})
    monkeypatch.setattr(
        fabric_checks.systemd, "log", lambda _unit: ["interface version 1 don't match with driver version 2"]
    )
    waiting = [finding("fabric_not_ready", "In Progress.", gpu=gpu.address) for gpu in gpus(B200, B200)]
    (root,) = causes.arrange([*waiting, *fabric_checks.findings(observation(gpus(B200, B200)), waiting)])
    assert re.search("don't match.*ib_umad", root.evidence)
    assert root.consequences == waiting


@pytest.mark.parametrize(("version", "flaws"), [("1.19.1-1", 0), ("1.19.0-1", 1), ("1.17.7-1", 3)])
def test_toolkit_flaws(version, flaws):
    found = stack_checks.toolkit({"nvidia-container-toolkit": Installed(version)})
    assert sum(each.evidence.count("CVE-") for each in found) == flaws


def test_cdi_specs_read_the_same_in_yaml_and_json():
    as_yaml = """---
cdiVersion: 0.7.0
kind: nvidia.com/gpu
devices:
    - name: "0"
      containerEdits:
        deviceNodes:
            - path: /dev/nvidia0
              major: 195
              fileMode: 438
containerEdits:
    hooks:
        - hookName: createContainer
          path: /usr/bin/nvidia-cdi-hook
    mounts:
        - hostPath: /usr/lib/libcuda.so.580.1
"""
    expected = cdi.Spec(
        "p", "0.7.0", "nvidia.com/gpu", frozenset("0"), ("/usr/lib/libcuda.so.580.1",), {"/dev/nvidia0": (195, 0)}
    )
    as_json = json.dumps(yaml.safe_load(as_yaml), separators=(",", ":"))
    assert cdi.parse("p", as_yaml) == cdi.parse("p", as_json) == expected


FINDINGS = st.builds(finding, st.sampled_from(list(TABLE)), st.just("seen"), gpu=st.sampled_from([None, "a", "b"]))


@given(st.lists(FINDINGS, max_size=12))
def test_folding_loses_no_code_hides_no_fatal_finding_and_puts_fatal_first(findings):
    roots = causes.arrange(findings)
    assert {one.code for root in roots for one in (root, *root.consequences)} == {each.code for each in findings}
    assert all(root.fatal or not any(each.fatal for each in root.consequences) for root in roots)
    assert [root.fatal for root in roots] == sorted((root.fatal for root in roots), reverse=True)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"code": "inforom_corupt", "reason": "r"}, "Did you mean inforom_corrupt"),
        ({"code": "xid"}, "no reason"),
        ({"code": "xid", "reason": "r", "gpu": 7}, "PCI address"),
        ({"code": "xid", "reason": "r", "gpus": "x"}, "not a waiver"),
    ],
)
def test_bad_waivers(entry, words):
    with pytest.raises(Refusal, match=words):
        waivers.parse("gpu_health_waivers", [entry])
