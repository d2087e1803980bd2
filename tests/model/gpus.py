"""What the CUDA probe would measure on a model host, and its detached runs. Judging and history are the real code."""

from types import SimpleNamespace
from unittest import mock

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import history, judging, verification
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import (
    ARITHMETIC,
    HOST_TO_GPU,
    RIGHT,
    WRONG,
    Device,
    Measurement,
)

SECONDS = {"quick": 5, "standard": 120}


class Gpus:
    def __init__(self, host):
        self.host, self.count, self.has_cuda, self.crashes_host = host, 2, True, False
        self.wrong_on, self.speed_on, self.links = set(), {}, {}
        """The first two go by driver or kernel, and `links` has the GB/s of a GPU, by its number."""
        self.requests, self.verdicts, self.running = [], {}, None

    def measure(self, level, _duration=0):
        host = self.host
        stack, devices, found = (host.loaded, host.kernels.running), [], []
        speed = min(self.speed_on.get(each, 1) for each in stack)
        for index in range(self.count * self.has_cuda):
            figures = {ARITHMETIC: 50000 * speed, HOST_TO_GPU: self.links.get(index, 51)}
            address = f"0000:0{index}:00.0"
            wrong = (WRONG, {}, [finding("cuda_wrong_answer", "Seen in the model.", gpu=address)])
            outcome = wrong if self.wrong_on.intersection(stack) else (RIGHT, figures)
            devices.append(Device(f"GPU-{host.name}-{index}", "H100", address, index, *outcome))
        if not self.has_cuda:
            found.append(finding("cuda_library_missing", "Seen in the model."))
        return Measurement(level, int(host.world.now), "model", *stack, devices, found)

    def start(self, request, seen, run_id):
        host = self.host
        assert run_id not in self.verdicts, "a run is started twice"
        assert not self.is_running, "two runs share the GPUs"
        self.verdicts[run_id] = verification._beside_a_job(request, seen)
        if self.verdicts[run_id]:
            return
        host.world.referee.disrupted(host, "the probe")
        self.requests.append(request)
        self.running = (run_id, host.epoch)
        if self.crashes_host:
            host.later(1, host.cut_power)
        host.later(request.duration or SECONDS[request.level], lambda: self._finish(request, run_id))

    @property
    def is_running(self):
        return bool(self.running and self.running[1] == self.host.epoch)

    def result(self, run_id):
        if self.is_running and self.running[0] == run_id:
            return None
        return self.verdicts.get(run_id) or verification._unverified("", "The run has gone.")

    def stop(self, _run_id=None):
        self.running = None

    def _finish(self, request, run_id):
        if not self.running or self.running[0] != run_id:
            return
        record = self.host.record
        with mock.patch.multiple(verification, probe=self, record=SimpleNamespace(Record=lambda: record)):
            verdict = verification._measure_and_judge(request, self.host.observe())
        record.sections[history.SECTION] = judging.remembered(history.recorded(record), verdict, request)
        self.verdicts[run_id], self.running = verdict, None
