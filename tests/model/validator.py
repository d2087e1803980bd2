"""The Operator's validator on a node, and its bare CUDA pod.

After NVIDIA/gpu-operator's assets/state-operator-validation and validator/manifests/cuda-workload-validation.yaml.
"""

from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp

from model.api import merged
from model.work import DAEMON, Work

STAGES = ("driver-validation", "toolkit-validation", "cuda-validation", "plugin-validation")
CUDA_ERROR = "Failed to allocate device vector A (error code unknown error)!"


def status(name, ready=False, restarts=0, **state):
    return {"name": name, "ready": ready, "restartCount": restarts, "state": state}


class Validator:
    def __init__(self, host):
        self.host, self.world, self.cuda = host, host.world, None
        self.pod = self._pod(DAEMON, "nvidia-operator-validator")
        self._report(len(STAGES))

    def on_boot(self):
        """Until the kubelet starts it again, the pod keeps the status that it had before the boot."""
        self.host.later(self.world.random.uniform(20, 40), self._start)

    def _start(self):
        if self.cuda:
            self.cuda.end("replaced")
        if not self.host.driver_works:
            return self._report(0)
        if self.host.loaded not in self.host.cuda_fails:
            return self._report(len(STAGES))
        self._report(2)
        self.cuda = self._pod("ClusterPolicy", "nvidia-cuda-validator")
        return self._crash(0)

    def _crash(self, restarts):
        if self.host.loaded not in self.host.cuda_fails:
            return self._start()
        crashed = status(STAGES[2], restarts=restarts, waiting={"reason": "CrashLoopBackOff"})
        crashed["lastState"] = {"terminated": {"exitCode": 1, "finishedAt": timestamp()}}
        self.cuda.raw = merged(self.cuda.raw, {"status": {"phase": "Pending", "initContainerStatuses": [crashed]}})
        self.cuda.log = CUDA_ERROR
        return self.host.later(min(300, 10 * 2**restarts), lambda: self._crash(restarts + 1))

    def _report(self, passed):
        now, done = timestamp(), passed == len(STAGES)
        finished, running = {"exitCode": 0, "startedAt": now, "finishedAt": now}, {"startedAt": now}
        waiting = {"reason": "PodInitializing"}
        stages = [status(name, True, terminated=finished) for name in STAGES[:passed]]
        stages += [status(name, running=running) for name in STAGES[passed : passed + 1]]
        stages += [status(name, waiting=waiting) for name in STAGES[passed + 1 :]]
        main = status("nvidia-operator-validator", done, **({"running": running} if done else {"waiting": waiting}))
        report = {
            "phase": "Running" if done else "Pending",
            "conditions": [{"type": "Ready", "status": str(done)}],
            "initContainerStatuses": stages,
            "containerStatuses": [main],
        }
        self.pod.raw = merged(self.pod.raw, {"status": report})

    def _pod(self, owner, app):
        pod = Work(self.host, owner, labels={"app": app})
        pod.raw = merged(pod.raw, {"status": {"startTime": timestamp()}})
        pod.on_delete = lambda: self.host.later(5, self._start)
        return pod
