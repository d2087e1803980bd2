"""Runs in real processes, around a probe that does what the test says."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands, record
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.host import processes, workload
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import (
    history,
    options,
    runs,
    supervisor,
    verification,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import Request, ToolResult
from ansible_collections.baremetal.gpu.plugins.modules import gpu_verify
from builders import observation
from measurements import board, device
from proc_tree import ProcTree

IDLE, GPU = observation(), ["/dev/nvidia0"]
NARROW = board(odd=device(5, host_to_gpu=12.0))


def eventually(ask):
    deadline = time.monotonic() + 60
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


def has_ended(pid):
    return processes.Table("/proc").processes.get(pid) is None or not processes.link(f"/proc/{pid}/exe")


class Host:
    def __init__(self, folder):
        self.tree, self.log, self.gate = ProcTree(folder / "root"), folder / "log", folder / "gate"
        self.log.touch()
        self.answers, self.waits = [board()], False

    def measure(self, level, duration=0):
        child = commands.start(["sleep", "100" if self.waits else "0"], 1, 2)
        with self.log.open("a") as log:
            print(duration, os.getppid(), child.pid, file=log)
        eventually(lambda: not self.waits or self.gate.exists())
        child.kill()
        return self.answers.pop(0)

    @property
    def calls(self):
        return [tuple(map(int, line.split())) for line in self.log.read_text().splitlines()]

    def burn(self, run_id="one", **more):
        """Start a run that goes on until the gate opens. Return the ids of its first process and its last."""
        self.waits = True
        assert verification.start(Request("burn-in", 600, **more), IDLE, run_id)
        return eventually(lambda: self.calls)[0][1:]


@pytest.fixture
def host(tmp_path, monkeypatch):
    made, observe = Host(tmp_path), workload.observe
    monkeypatch.setattr(record, "PATH", tmp_path / "lib/record.json")
    monkeypatch.setattr(record, "LOCK", tmp_path / "lock")
    monkeypatch.setattr(record, "require_root", lambda: None)
    monkeypatch.setattr(runs, "LOCK", tmp_path / "run")
    monkeypatch.setattr(supervisor, "INTERVAL", 0.05)
    monkeypatch.setattr(workload, "observe", lambda _proc=None: observe(made.tree.proc))
    monkeypatch.setattr(workload, "VERIFICATION", "verify_in_test")  # Other tests classify this machine's processes.
    monkeypatch.setattr(verification.probe, "measure", made.measure)
    monkeypatch.setattr(gpu_verify, "observe", lambda: IDLE)
    yield made
    made.gate.touch()


def ended(run_id="one"):
    return eventually(lambda: verification.result(run_id))


def why_unverified(verdict):
    (found,) = verdict.findings
    assert (verdict.status, found.fatal) == ("unverified", False)
    return found.evidence


def test_a_good_run_measures_once_and_is_remembered_beside_the_other_sections(host):
    record.Record().put("other", {"kept": 1})
    assert verification.verify(Request(), IDLE).status == "passed"
    assert len(host.calls) == 1
    assert len(history.recorded(record.Record()).gpus) == 8
    assert '"kept": 1' in record.PATH.read_text()


@pytest.mark.parametrize(("second", "status"), [(board(), "passed"), (NARROW, "failed")])
def test_a_low_figure_is_measured_again_but_not_for_a_whole_burn_in(host, second, status):
    host.answers = [NARROW, second]
    assert verification.verify(Request("burn-in", 3600, slow_is_fatal=True), IDLE).status == status
    assert [call[0] for call in host.calls] == [3600, 120]


def test_nothing_starts_beside_a_job_unless_it_is_excused(host):
    host.tree.start("/usr/bin/train", holds=GPU)
    busy = observation(**vars(host.tree.observe()))
    verification.start(Request(), busy, "one")
    assert "'train'" in why_unverified(verification.verify(Request(), busy))
    assert "'train'" in why_unverified(ended())
    assert host.calls == []
    assert verification.verify(Request(excused=["train"]), busy).status == "passed"


def test_a_tool_that_fails_fails_the_host_and_its_figures_are_not_good(host, monkeypatch):
    failed = ToolResult("dcgm", "failed", findings=[finding("ecc_uncorrectable", "No.", gpu="0000:01:00.0")])
    monkeypatch.setattr(verification.tools, "run", lambda *_args: [failed])
    verdict = verification.verify(Request(tools=["dcgm"]), IDLE)
    assert (verdict.status, verdict.tools) == ("failed", [failed])
    assert [uuid for uuid, tracks in history.recorded(record.Record()).gpus.items() if not tracks[0].good] == ["GPU-a1"]


def test_a_fault_of_ours_condemns_nothing(host):
    host.answers = []
    assert "IndexError" in why_unverified(verification.verify(Request(), IDLE))


def test_a_verdict_outlives_a_record_that_cannot_be_written(host, monkeypatch):
    monkeypatch.setattr(verification, "RECORD_PATIENCE", 0)
    with record.opened(writable=True):
        verdict = verification.verify(Request(), IDLE)
    assert (verdict.status, [each.code for each in verdict.findings]) == ("passed", ["host_locked"])


def test_a_detached_run_starts_once_probes_alone_and_holds_no_lock_of_its_callers(host):
    with record.opened(writable=True):
        host.burn()
    assert not record.is_locked()
    assert not verification.start(Request(), IDLE, "one")
    verification.start(Request(), IDLE, "two")
    assert why_unverified(ended("two")) == why_unverified(verification.verify(Request(), IDLE))
    assert not verification.stop("two")
    assert verification.result("one") is None
    host.gate.touch()
    assert ended().status == "passed"
    assert not verification.start(Request(), IDLE, "one")
    assert len(host.calls) == 1


def test_a_job_that_begins_ends_the_run_and_all_its_processes(host):
    _watcher, child = host.burn(tools=["dcgm"])
    host.tree.start("/usr/libexec/nvvs", holds=GPU)
    time.sleep(0.2)
    assert verification.result("one") is None
    host.tree.start("/usr/bin/train", holds=GPU)
    assert "a job began: 'train'" in why_unverified(ended())
    assert has_ended(child)
    assert not record.PATH.exists()


def test_stop_returns_once_the_gpus_are_free_and_does_not_stop_the_next_run(host):
    _watcher, child = host.burn()
    assert verification.stop("one")
    assert has_ended(child)
    assert "stopped" in why_unverified(verification.result("one"))
    verification.start(Request(), IDLE, "two")
    time.sleep(0.2)
    host.gate.touch()
    assert ended("two").status == "passed"


@pytest.mark.parametrize(("number", "why"), [(signal.SIGKILL, "died"), (signal.SIGTERM, "told to end")])
def test_a_run_that_is_killed_is_unverified_and_leaves_nothing_on_the_gpus(host, number, why):
    watcher, child = host.burn()
    assert Path(f"/proc/{watcher}/comm").read_text().strip() == workload.VERIFICATION
    assert workload.PROBE_VARIABLE in processes.Table("/proc").processes[child].environment
    os.kill(watcher, number)
    assert why in why_unverified(ended())
    assert eventually(lambda: has_ended(child))


def test_a_run_that_never_ends_is_ended(host, monkeypatch):
    monkeypatch.setitem(verification.LONGEST, "quick", 0)
    host.waits = True
    assert "in time" in why_unverified(verification.verify(Request(), IDLE))


def test_a_run_that_a_reboot_cut_off_is_unverified_and_not_started_again(host):
    runs.write("one", runs.Run("burn-in", "an earlier boot"))
    assert not verification.start(Request(), IDLE, "one")
    assert "booted" in why_unverified(verification.result("one"))
    assert "no such run" in why_unverified(verification.result("../other"))


def test_only_the_latest_runs_are_kept(host):
    for number in range(20):
        verification.start(Request(), observation(gpu_jobs=["train"]), str(number))
    assert len(list(runs.folder().iterdir())) == runs.KEPT + 1


def test_a_run_is_one_job_and_what_it_leaves_hanging_is_none(tmp_path):
    tree, marked = ProcTree(tmp_path), [f"{workload.PROBE_VARIABLE}=1"]
    tree.start("/usr/bin/python3", holds=GPU, environ=marked)
    tree.start("/usr/bin/python3", holds=GPU, name=workload.PROBE)
    tree.start("/usr/bin/python3", name="gpu_verify", uid=1000)
    assert tree.observe().gpu_jobs == []
    run = tree.start("/usr/bin/python3", name="gpu_verify")
    users = tree.start("/usr/bin/python3", holds=GPU, environ=marked, name=workload.PROBE, uid=1000)
    assert tree.observe().loose_gpu_pids == [run, users]


def module(check_mode=False, **given):
    return gpu_verify.work({name: spec.get("default") for name, spec in options.ARGUMENTS.items()} | given, check_mode)


def test_accepting_figures_is_a_change_unless_nothing_was_measured(host):
    assert module(accept_figures=True)["changed"]
    host.answers = [replace(board(), devices=[])]
    assert not module(accept_figures=True)["changed"]


def test_the_module_runs_starts_asks_and_stops(host):
    answer = module()
    assert (answer["changed"], answer["status"], len(answer["measurement"]["devices"])) == (False, "passed", 8)
    host.waits = True
    steps = [module(action=each, run_id="one") for each in ("start", "start", "result", "stop", "stop")]
    assert [each["changed"] for each in steps] == [True, False, False, True, False]
    assert [each["status"] for each in steps] == ["running"] * 3 + ["unverified"] * 2


@pytest.mark.parametrize("action", ["run", "start", "stop"])
def test_check_mode_runs_nothing(host, action):
    assert module(True, action=action, run_id="one")["skipped"]
    assert (host.calls, record.PATH.parent.exists()) == ([], False)


@pytest.mark.parametrize(
    "given", [{"level": "burn-in"}, {"level": "burn-in", "duration": -1}, {"duration": 5}, {"action": "start"}]
)
def test_options_that_do_not_fit_are_refused(given):
    with pytest.raises(Refusal, match="invalid_setting"):
        module(True, **given)
