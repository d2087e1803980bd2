"""What a real H200 said, in a virtual machine and under a CUDA job. Its identifiers are masked."""

from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.commands import Result
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.health import driver_checks, gpu_checks, smi
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import read_smi
from ansible_collections.baremetal.gpu.plugins.module_utils.host import kernel_module, pci

CAPTURES = Path(__file__).with_name("captures") / "h200-580.178.04"


def captured(name):
    return (CAPTURES / name).read_text()


def test_it_is_healthy():
    calls = smi.Calls(*(Result(0, captured(name), "") for name in ("plain.txt", "query.xml", "checksums.csv")))
    report, findings = read_smi(calls)
    (gpu,) = report.gpus
    assert (gpu.address, gpu.text("product_name"), gpu.number("fb_memory_usage/total")) == (
        "0000:00:06.0",
        "NVIDIA H200",
        143771,
    )
    assert findings + gpu_checks.findings(gpu) == []
    assert kernel_module.parse_banner(captured("version")) == kernel_module.Module(report.driver_version, "open")


@pytest.mark.parametrize(("word", "excluded"), [("No", False), ("Yes", True)])
def test_the_driver_says_whether_it_is_excluded(tmp_path, word, excluded):
    (device := tmp_path / "0000:00:06.0").mkdir()
    files = {"vendor": "0x10de", "device": "0x2335", "class": "0x030200"}
    for name, text in {**files, "information": captured("information").replace("\t No", f"\t {word}")}.items():
        (device / name).write_text(text)
    assert pci.gpus(tmp_path, tmp_path) == [pci.PciGpu("0000:00:06.0", 0x2335, None, excluded)]


def test_the_library_is_found_where_the_loader_finds_it(tmp_path, monkeypatch):
    (tmp_path / "libnvidia-ml.so.1").symlink_to("libnvidia-ml.so.580.178.04")
    (tmp_path / "ldconfig").write_text(
        f"#!/bin/sh\necho '\tlibnvidia-ml.so.1 (libc6,x86-64) => {tmp_path}/libnvidia-ml.so.1'"
    )
    (tmp_path / "ldconfig").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert kernel_module.library_version() == "580.178.04"


def test_a_host_without_modinfo_is_not_said_to_lack_its_module(monkeypatch):
    monkeypatch.setattr(driver_checks.commands, "which", lambda name: None)
    with pytest.raises(Refusal, match="no modinfo"):
        driver_checks.read_disk("6.18.44")
