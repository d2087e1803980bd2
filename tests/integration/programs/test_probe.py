"""The probe's real child processes, against the lab's libcuda, which they find through the loader."""

import os
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record
from ansible_collections.baremetal.gpu.plugins.module_utils.health import kernel_log
from ansible_collections.baremetal.gpu.plugins.module_utils.host import pci, workload
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import (
    children,
    failures,
    probe,
    runs,
    targets,
    verification,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import Request
from builders import observation
from lab import libcuda, profiles
from lab.guest import smi_report
from lab.shell import CHECKOUT

DRIVER = "580.173.02"
FIRST, SECOND = "0000:1a:00.0", "0000:3b:00.0"
SOUND = {"arithmetic": 6400, "on_gpu": 1800, "host_to_gpu": 51, "gpu_to_host": 51}


class Host:
    """The files that the stand-in library reads, and an nvidia-smi that prints two more."""

    def __init__(self, root):
        self.root = root
        self.xids = []

    def build(self, count=1, memory=81559, **faults):
        self.machine = machine = profiles.machine("h100x8", nouveau=False)
        machine.gpus, machine.faults = [replace(gpu, memory_mib=memory) for gpu in machine.gpus[:count]], faults
        self.write("etc/lab/machine.json", machine.to_json())
        self.write("sys/module/nvidia/version", f"{DRIVER}\n")
        self.write("dev/nvidia-uvm", "")
        for gpu in machine.gpus:
            about = f"Model: \t\t {gpu.name}\nGPU UUID: \t {gpu.uuid}\nBus Location: \t {gpu.address}\n"
            self.write(f"proc/driver/nvidia/gpus/{gpu.address}/information", about)
        self.write("-L", "".join(f"GPU {n}: {gpu.name} (UUID: {gpu.uuid})\n" for n, gpu in enumerate(machine.gpus)))
        self.report()
        self.write("bin/nvidia-smi", f'#!/bin/sh\ncat "{self.root}/$1"\n').chmod(0o755)
        return self

    def report(self, extra="", **faults):
        text = smi_report.xml(replace(self.machine, faults=faults), dict(enumerate(self.machine.gpus)), DRIVER)
        self.write("-q", text.replace("</gpu>", f"{extra}</gpu>"))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = Host(tmp_path)
    monkeypatch.setenv("LAB_ROOT", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libcuda.folder()))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(pci, "DRIVER_VIEWS", tmp_path / "proc/driver/nvidia/gpus")
    monkeypatch.setattr(pci, "DEVICES", tmp_path / "pci")
    monkeypatch.setattr(failures, "UVM_DEVICE", str(tmp_path / "dev/nvidia-uvm"))
    monkeypatch.setattr(kernel_log, "read", lambda: kernel_log.Log(list(made.xids)))
    monkeypatch.setattr(probe, "STANDARD_LOAD", 1)
    return made


@pytest.fixture
def steps(monkeypatch):
    """What the children are asked, and each wait for an answer, in order. A test may add a hook for a step."""
    log, hooks, ask, answer = [], {}, children.Child.ask, children.Child.answer

    def asking(child, step, *rest):
        log.append(step)
        hooks.get(step, lambda _child: None)(child)
        ask(child, step, *rest)

    monkeypatch.setattr(children.Child, "ask", asking)
    monkeypatch.setattr(children.Child, "answer", lambda child: log.append("wait") or answer(child))
    return log, hooks


def outcomes(measurement):
    return [(each.outcome, *(found.code for found in each.findings)) for each in measurement.devices]


def living_children():
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def test_quick_measures_each_gpu_and_leaves_no_process(host, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    gpus, before = host.build(2).machine.gpus, living_children()
    measurement = probe.measure("quick")
    assert [(each.uuid, each.pci_address, each.index, each.figures) for each in measurement.devices] == [
        (gpu.uuid, gpu.address, index, SOUND) for index, gpu in enumerate(gpus)
    ]
    assert (outcomes(measurement), measurement.findings, living_children()) == ([("right",)] * 2, [], before)


def test_gpus_compute_side_by_side_but_copy_from_the_host_in_turn(host, steps):
    host.build(2)
    probe.measure("quick")
    assert "speed speed wait wait host_copies wait host_copies wait" in " ".join(steps[0])


def test_the_instances_of_one_gpu_take_turns(host, steps):
    gpu = host.build().machine.gpus[0]
    host.write("-L", f"GPU 0: {gpu.name} (UUID: {gpu.uuid})\n")
    for number in range(2):
        for name in ("-L", f"proc/driver/nvidia/gpus/{FIRST}/information"):
            with (host.root / name).open("a") as lines:
                lines.write(f"  MIG 1g.10gb     Device  {number}: (UUID: MIG-{number}f)\n")
    devices = probe.measure("standard").devices
    assert [(each.uuid, each.name, each.figures) for each in devices] == [
        (f"MIG-{number}f", "NVIDIA H100 PCIe MIG 1g.10gb", SOUND) for number in range(2)
    ]
    assert "speed wait speed wait" in " ".join(steps[0])
    assert "memory wait memory wait" in " ".join(steps[0])


@pytest.mark.parametrize(
    ("fault", "value", "outcome", "code", "evidence"),
    [
        ("cuda_wrong", DRIVER, "wrong", "cuda_wrong_answer", "On SM 22, a thread computed"),
        ("cuda_bad_memory", "", "wrong", "cuda_memory_wrong", "1 word wrong, in the bits 0x00000008"),
        ("cuda_bad_copy", "", "wrong", "cuda_copy_wrong", "to the host and back"),
        ("cuda_crashes", "", "faulted", "cuda_fault", "killed by signal 6"),
        ("cuda_kernel_error", "", "faulted", "cuda_fault", "CUDA_ERROR_LAUNCH_FAILED (719)"),
        ("cuda_kernel_error", "error214", "broken", "ecc_uncorrectable", "checking known answers"),
        ("cuda_kernel_error", "error702", "hung", "cuda_hung", "CUDA_ERROR_LAUNCH_TIMEOUT"),
        ("cuda_kernel_error", "error801", "not_run", "probe_failed", "an error (801)"),
        ("cuda_start_error", "error802", "broken", "fabric_not_ready", "cuInit returns CUDA_ERROR_SYSTEM_NOT_READY"),
        ("cuda_start_error", "error34", "not_run", "cuda_library_shadowed", "STUB_LIBRARY"),
        ("cuda_fails", "580", "faulted", "cuda_start_failed", "CUDA_ERROR_UNKNOWN"),
        ("cuda_ptx_refused", "", "not_run", "probe_ptx_refused", "Ptx assembly aborted"),
        ("reset_required", "", "busy", "cuda_busy", "DEVICE_UNAVAILABLE"),
        ("mig_enabled", "", "not_run", "cuda_no_device", "NO_DEVICE"),
    ],
)
def test_a_failure_is_named_by_its_cause(host, fault, value, outcome, code, evidence):
    host.build(**{fault: value})
    (device,) = probe.measure("quick").devices
    (found,) = device.findings
    assert (device.outcome, device.figures, found.code, found.gpu) == (outcome, {}, code, FIRST)
    assert evidence in found.evidence


def test_faults_keep_to_their_gpu_and_their_driver(host):
    host.build(2, cuda_wrong="595", cuda_slow=f"{FIRST} 580.173 10%", cuda_slow_link=SECOND)
    first, second = probe.measure("quick").devices
    assert first.figures == {**SOUND, "arithmetic": 5760, "on_gpu": 1620}
    assert second.figures == {**SOUND, "host_to_gpu": 12.75, "gpu_to_host": 12.75}


def test_a_missing_uvm_device_is_named(host):
    (host.build().root / "dev/nvidia-uvm").unlink()
    assert outcomes(probe.measure("quick")) == [("broken", "cuda_uvm_missing")]


def test_a_mismatch_is_named_although_nvidia_smi_lists_nothing(host):
    host.build().write("usr/lib/linux/libnvidia-ml.so.595.91.07", "")
    host.write("-L", "Failed to initialize NVML: Driver/library version mismatch\n")
    assert outcomes(probe.measure("quick")) == [("broken", "version_mismatch")]


def test_a_library_that_does_not_load_tests_nothing(host, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(host.build().write("lib/libcuda.so.1", "").parent))
    assert outcomes(probe.measure("quick")) == [("not_run", "cuda_library_missing")]


@pytest.mark.parametrize(("memory", "expected"), [(400, ("right",)), (310, ("busy", "cuda_busy"))])
def test_little_free_memory_is_no_fault(host, memory, expected):
    host.build(memory=memory)
    assert outcomes(probe.measure("standard")) == [expected]


def test_a_hung_child_that_cannot_be_killed_holds_up_nobody(host, monkeypatch):
    host.build(2, cuda_hangs=FIRST)
    spared, kill = [], os.killpg
    monkeypatch.setattr(probe, "STEP_LIMIT", 3)
    monkeypatch.setattr(os, "killpg", lambda *arguments: spared.append(arguments))
    try:
        assert outcomes(probe.measure("quick")) == [("hung", "cuda_hung"), ("right",)]
    finally:
        kill(*spared[0])


def test_a_hung_child_ends_itself_if_nobody_kills_it(host, monkeypatch):
    gpu = host.build(cuda_hangs="").machine.gpus[0]
    child = children.Child()
    for step, arguments in (("start", [[gpu.uuid], []]), ("prepare", [])):
        child.ask(step, arguments, 60)
        assert "failure" not in child.answer()
    monkeypatch.setattr(children, "OWN_LIMIT_MARGIN", -59)
    child.ask("answers", [], 60)
    assert "killed by signal 14" in child.answer()["text"]
    child.close()


def test_a_child_runs_on_the_cpus_next_to_its_gpu(host, steps):
    cpu, seen = max(os.sched_getaffinity(0)), []
    host.build().write(f"pci/{FIRST}/local_cpulist", f"{cpu},9000-9003\n")
    steps[1]["host_copies"] = lambda child: seen.append(os.sched_getaffinity(child._process.pid))
    probe.measure("quick")
    assert seen == [{cpu}]


def test_only_standard_reaches_the_far_memory(host):
    host.build(cuda_bad_memory="70000MiB")
    assert outcomes(probe.measure("quick")) == [("right",)]
    assert outcomes(probe.measure("standard")) == [("wrong", "cuda_memory_wrong")]


def test_a_slow_link_lowers_only_its_own_peer_figure_and_a_repeat_agrees(host):
    gpus = host.build(3, cuda_slow_link=SECOND).machine.gpus
    devices = probe.measure("standard").devices
    assert [each.figures["peer"] for each in devices] == [240, 60, 240]
    repeat = probe.measure("standard", only=[gpus[1].uuid, "GPU-gone"])
    assert (repeat.devices, [each.code for each in repeat.findings]) == (devices[1:2], ["cuda_no_device"])


def test_a_failed_peer_copy_is_only_a_warning(host):
    gpus = host.build(2, cuda_bad_copy=SECOND).machine.gpus
    assert outcomes(probe.measure("standard", only=[gpus[0].uuid])) == [("right", "peer_copy_failed")]
    assert outcomes(probe.measure("standard")) == [("right",), ("wrong", "cuda_copy_wrong")]


def test_an_nvlink_error_in_a_peer_copy_is_the_drivers_own_verdict(host, steps):
    gpus = host.build(2).machine.gpus
    steps[1]["end"] = lambda _child: host.build(2, cuda_kernel_error="error220")
    assert outcomes(probe.measure("standard", only=[gpus[0].uuid])) == [("broken", "cuda_nvlink_error")]


def test_a_burn_in_reports_heat_that_has_passed_by_its_end(host, steps, monkeypatch):
    monkeypatch.setattr(probe, "SAMPLE_INTERVAL", 2)
    host.build()
    samples = iter([(60, {}), (91, {"overheating": ""}), (70, {}), (65, {})])

    def next_sample(_child):
        degrees, faults = next(samples)
        host.report(f"<temperature><gpu_temp>{degrees} C</gpu_temp></temperature>", **faults)

    steps[1]["load"] = next_sample
    measurement = probe.measure("burn-in", 8)
    assert (outcomes(measurement), measurement.devices[0].temperature) == ([("right", "throttled_under_load")], 91)
    assert (steps[0].count("load"), steps[0].count("memory")) == (4, 2)


def test_only_ecc_errors_and_xids_that_come_under_load_count(host, steps):
    host.build(3).report(ecc_uncorrectable="0000:4c:00.0")
    host.xids.append("NVRM: Xid (PCI:0000:4c:00): 48, pid=1, an old error")

    def fail(_child):
        host.report(ecc_uncorrectable="")
        host.xids.append("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.")

    steps[1]["load"] = fail
    assert outcomes(probe.measure("burn-in", 1)) == [
        ("broken", "ecc_uncorrectable"),
        ("broken", "xid", "ecc_uncorrectable"),
        ("right",),
    ]


def test_a_load_that_nobody_watched_says_so(host):
    host.build().write("-q", "")
    assert [each.code for each in probe.measure("burn-in", 1).findings] == ["probe_unwatched"]


def test_an_sm_that_never_answered_is_no_pass(host, monkeypatch):
    host.build()
    fewer_blocks = children.SOURCES["gpu"].replace("name: self.sms * ", "name: 2 * ")
    monkeypatch.setitem(children.SOURCES, "gpu", fewer_blocks)
    (device,) = probe.measure("quick").devices
    assert (device.outcome, device.findings[0].evidence) == ("not_run", "The known answer came from only 1 of 16 SMs.")


def test_a_mistake_of_the_probes_own_is_a_finding(host, monkeypatch):
    host.build()
    monkeypatch.setitem(children.SOURCES, "steps", "1 / 0")
    assert outcomes(probe.measure("quick")) == [("not_run", "probe_failed")]
    monkeypatch.setattr(targets, "find", lambda: time.sleep(-1))
    assert [each.code for each in probe.measure("quick").findings] == ["probe_failed"]


def test_what_it_measures_is_judged_against_a_baseline(host, monkeypatch):
    monkeypatch.setattr(record, "PATH", host.root / "lib/record.json")
    monkeypatch.setattr(record, "LOCK", host.root / "lock")
    monkeypatch.setattr(record, "require_root", lambda: None)
    monkeypatch.setattr(runs, "LOCK", host.root / "run")
    monkeypatch.setattr(workload, "observe", workload.Workload)
    monkeypatch.setattr(workload, "VERIFICATION", "verify_in_test")
    host.build()
    before = verification.verify(Request(), observation())
    assert (before.status, before.findings) == ("passed", [])
    for faults, status, code in [
        ({"cuda_wrong": ""}, "failed", "cuda_wrong_answer"),
        ({"cuda_slow": "30%"}, "failed", "gpu_slower_after_change"),
        ({"cuda_start_error": "error803"}, "failed", "cuda_lost_in_change"),
        ({"cuda_ptx_refused": ""}, "unverified", "probe_ptx_refused"),
    ]:
        host.build(**faults)
        after = verification.verify(Request(baseline=before.measurement, tolerance=10), observation())
        assert (after.status, after.findings[0].code) == (status, code)


def test_it_runs_after_the_modules_archive_is_gone(host):
    archive = host.build().root / "payload.zip"
    with zipfile.ZipFile(archive, "w") as payload:
        for path in (CHECKOUT / "plugins/module_utils").rglob("*.py"):
            payload.write(path, path.relative_to(CHECKOUT / "plugins"))
    script = (
        "import os, sys; sys.path.insert(0, sys.argv[1]); from module_utils.verify import probe; "
        "os.remove(sys.argv[1]); result = probe.measure('quick'); print(result.probe, result.devices[0].outcome)"
    )
    said = subprocess.run([sys.executable, "-c", script, archive], stdout=subprocess.PIPE, text=True, check=True)
    assert said.stdout.split() == [children.DIGEST, "right"]
