"""Which GPUs a reset touches, what it stops, and which Xids outlive it."""

from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import record
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.commands import Result
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.health import kernel_log
from ansible_collections.baremetal.gpu.plugins.module_utils.host import system
from ansible_collections.baremetal.gpu.plugins.module_utils.host.pci import PciGpu
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import holders, reach, reset, state
from ansible_collections.baremetal.gpu.plugins.module_utils.repair.state import Reset, Work
from builders import B200, H100, T4, V100, gpus, observation
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

A100 = 0x20B2
A, B, C = ALL = [each.address for each in gpus(T4, T4, T4)]
MANAGER, PERSISTENCED = "nvidia-fabricmanager.service", "nvidia-persistenced.service"


@pytest.mark.parametrize(
    ("models", "fabric", "manager_runs", "expected"),
    [
        ((T4, T4, T4), None, False, ([B], False)),
        ((V100, V100, T4), None, False, ([A, B], False)),
        ((V100, T4, V100), None, False, ([B], False)),
        ((V100,) * 3, "nvswitch", True, (ALL, True)),
        ((A100,) * 3, None, False, ([B], False)),
        ((A100,) * 3, "nvswitch", True, ([B], False)),
        ((A100,) * 3, "nvswitch", False, (ALL, True)),
        ((H100,) * 3, "nvswitch", False, ([B], False)),
        ((B200,) * 3, "nvlink5", False, ([B], False)),
    ],
)
def test_a_reset_reaches_as_far_as_the_architecture_needs(models, fabric, manager_runs, expected):
    assert reach.of([B], gpus(*models), fabric, manager_runs) == expected


def test_a_gpu_of_a_virtual_machine_is_never_reset():
    board = [*gpus(A100, A100), PciGpu(C, A100, "vfio-pci")]
    assert reach.of([], board, None, False).gpus == [A, B]
    for wanted, fabric in (([C], None), (["0000:ff:00.0"], None), ([A], "nvswitch")):
        with pytest.raises(Refusal, match="gpu_reset_failed"):
            reach.of(wanted, board, fabric, False)


def process(name, unit, pid=7, place="system.slice"):
    return SimpleNamespace(name=name, program=[name], pid=pid, unit=unit, cgroup=f"0::/{place}/{unit}", pod="")


def test_only_a_service_that_is_the_holder_itself_is_stopped(monkeypatch):
    def show(unit, *_names):
        return {"MainPID": "7", "Transient": "yes" if unit.startswith("run-") else "no", "ActiveState": "active"}

    monkeypatch.setattr(holders.systemd, "show", show)
    holding = [
        process("agent", "watcher.service"),
        process("python3", "metrics.service", pid=8),
        process("nv-hostengine", "nvidia-dcgm.service"),
        process("nv-fabricmanage", MANAGER),
        process("nvidia-persiste", PERSISTENCED),
        process("nvidia-smi", "cron.service", pid=9),
        process("agent", "user@1000.service", place="user.slice"),
        process("agent", "run-u7.service"),
        process("dcgm-exporter", "docker-1f.scope"),
        process("slurmd", "slurmd.service"),
        process("train", "late-job.service"),
    ]
    rest = ["metrics.service", "nvidia-dcgm.service", "watcher.service"]
    assert holders.units(holding, ["agent", "metrics", "slurmd"], False) == [PERSISTENCED, *rest]
    assert holders.units(holding, ["agent", "metrics"], True) == [PERSISTENCED, MANAGER, *rest]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "PATH", tmp_path / "record.json")
    monkeypatch.setattr(system, "boot_id", lambda: "boot")
    return record.Record


@pytest.mark.parametrize("trouble", [None, "stop", "--gpu-reset", "start"])
def test_every_service_is_started_again_whichever_step_hangs(stored, monkeypatch, trouble):
    ran = []

    def run(argv, *_rest):
        ran.append(argv)
        return Result(None if trouble in argv and reset.GUARD not in " ".join(argv) else 0, "", "")

    monkeypatch.setattr(reset.commands, "run", run)
    monkeypatch.setattr(reset.topology, "fabric", lambda _gpus: "nvswitch")
    monkeypatch.setattr(holders, "processes", list)
    monkeypatch.setattr(holders, "units", lambda *_: [PERSISTENCED, MANAGER])
    failure = reset.run(Work("one", "boot"), [B], [], observation(gpus(A100, A100)), stored())
    codes = {"stop": "command_failed", "--gpu-reset": "gpu_reset_failed", "start": "service_restart_failed"}
    assert (failure and failure.code) == codes.get(trouble)
    assert [argv[-1] for argv in ran if argv[:2] == ["systemctl", "start"]] == [PERSISTENCED, MANAGER]
    assert (["nvidia-smi", "--gpu-reset"] in ran) == (trouble != "stop")
    assert [each.gpus for each in state.resets(stored(), "boot")] == ([[A, B]] if trouble in (None, "start") else [])


class Kernel:
    """A journal that has all lines, and a ring buffer that has the latest."""

    def __init__(self, monkeypatch, ring_size):
        self.lines, self.ring_size = ["Linux version 6.8"], ring_size
        monkeypatch.setattr(kernel_log.commands, "run", lambda argv, *_: Result(0, self.output(argv), ""))
        monkeypatch.setattr(kernel_log.commands, "stream", lambda argv, _patience: [self.output(argv).encode()])

    def output(self, argv):
        if argv == ["dmesg"]:
            return "".join([f"[{at:5}.0] {line}\n" for at, line in enumerate(self.lines)][-self.ring_size :])
        if "--show-cursor" in argv:
            return f"{self.lines[-1]}\n-- cursor: {len(self.lines)}\n"
        start = next((int(each.partition("=")[2]) for each in argv if each.startswith("--after-cursor=")), 0)
        return "".join(f"{line}\n" for line in self.lines[start:])


def xid(gpu, number):
    return f"NVRM: Xid (PCI:{gpu[:-2]}): {number}, pid=1, name=train"


@seed(1)
@settings(max_examples=40, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([A, B]), st.sampled_from([48, 119, "reset"])), max_size=8), st.integers(1, 9))
def test_exactly_the_xids_since_a_gpus_latest_reset_count(stored, monkeypatch, events, ring_size):
    stored().put(state.RESETS, None)
    kernel, expected = Kernel(monkeypatch, ring_size), {A: set(), B: set()}
    for gpu, event in events:
        if event == "reset":
            state.note_reset(stored(), "boot", Reset([gpu], *kernel_log.position()))
            expected[gpu] = set()
        else:
            kernel.lines.append(xid(gpu, event))
            expected[gpu].add(xid(gpu, event))
    assert set(kernel_log.read().xids) == expected[A] | expected[B]


def test_a_reset_of_an_earlier_boot_hides_nothing(stored, monkeypatch):
    Kernel(monkeypatch, 9).lines.append(xid(A, 119))
    state.note_reset(stored(), "earlier", Reset([A], *kernel_log.position()))
    assert kernel_log.read().xids == [xid(A, 119)]
