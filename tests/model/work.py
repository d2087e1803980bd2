"""What runs on a host: a GPU job, which is a pod if there is a cluster, a replicated service or a daemon."""

from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp

JOB, SERVICE, DAEMON, STATEFUL, STORAGE = "Job", "ReplicaSet", "DaemonSet", "StatefulSet", "InstanceManager"
GROUPS = {JOB: "batch/v1", STORAGE: "longhorn.io/v1beta2", "ClusterPolicy": "nvidia.com/v1"}


class Work:
    def __init__(self, host, kind, ignores_sigterm=False, protected_until=0, returns=False, labels=None, owner=None):
        """With `returns`, its successor lands on the same node, cordoned or not."""
        self.host, self.kind, self.pid = host, kind, next(host.world.numbers)
        self.ignores_sigterm, self.protected_until = ignores_sigterm, protected_until
        self.name, self.started = f"{kind.lower()}-{self.pid}", host.world.now
        self.returns, self.owner, self.log, self.on_delete = returns, owner or self.name, "", None
        self.watches_gpu = False
        self.outcome = self.signalled = self.ended = None
        self.raw = {
            "metadata": {
                "name": self.name,
                "namespace": "default",
                "uid": self.name,
                "creationTimestamp": timestamp(),
                "ownerReferences": [
                    {"apiVersion": GROUPS.get(kind, "apps/v1"), "kind": kind, "uid": self.owner, "controller": True}
                ],
                "labels": labels or {},
            },
            "spec": {
                "nodeName": host.node and host.node.name,
                "restartPolicy": "Never" if kind in (JOB, STORAGE) else "Always",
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
        return self.watches_gpu or (
            self.kind == JOB and (not self.host.node or self.host.world.now > self.started + 20)
        )

    @property
    def is_protected(self):
        """Longhorn lifts its budget only once the node is cordoned."""
        return self.host.world.now < self.protected_until or (self.kind == STORAGE and not self.host.node.cordoned)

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
            if self.returns:
                self.host.evictions += 1
                Work(self.host, self.kind, returns=True, owner=self.owner)
