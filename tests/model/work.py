"""What runs on a host: a GPU job, which is a pod if there is a cluster, a replicated service or a daemon."""

from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp

JOB, SERVICE, DAEMON = "Job", "ReplicaSet", "DaemonSet"


class Work:
    def __init__(self, host, kind, ignores_sigterm=False, protected_until=0):
        self.host, self.kind, self.pid = host, kind, next(host.world.numbers)
        self.ignores_sigterm, self.protected_until = ignores_sigterm, protected_until
        self.name, self.started = f"{kind.lower()}-{self.pid}", host.world.now
        self.outcome = self.signalled = self.ended = None
        self.raw = {
            "metadata": {
                "name": self.name,
                "namespace": "default",
                "uid": self.name,
                "creationTimestamp": timestamp(),
                "ownerReferences": [{"kind": kind, "controller": True}],
            },
            "spec": {
                "nodeName": host.name,
                "restartPolicy": "Never" if kind == JOB else "Always",
                "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"} if kind == JOB else {}}}],
            },
            "status": {"phase": "Running"},
        }
        host.pods.append(self)
        if host.node:
            host.world.api.pods[self.name] = self

    @property
    def holds_gpu(self):
        """A pod is bound some time before its process starts, and until then only the API knows of it."""
        return self.kind == JOB and (not self.host.node or self.host.world.now > self.started + 20)

    def terminate(self, grace=None):
        world = self.host.world
        world.referee.signalled(self)
        self.signalled = self.signalled or world.now
        if not self.ignores_sigterm:
            world.after(world.random.uniform(1, 10), lambda: self.end("terminated"))
        elif grace is not None:
            world.after(grace, lambda: self.end("killed"))

    def end(self, outcome):
        if not self.outcome:
            self.outcome, self.ended = outcome, self.host.world.now
            self.host.pods.remove(self)
            if self.host.node:
                del self.host.world.api.pods[self.name]
